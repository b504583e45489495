package jinja

import "math"

// A Dict is Python's dict, which keeps its keys in the order in which they came. The zero value is empty.
type Dict struct {
	keys, values []Value
	places       map[any]int
}

// Set gives a key its value. It is for the caller who builds a dict, before any template sees it.
func (d *Dict) Set(key Text, value Value) {
	d.set(key.text, key, value)
}

func (d *Dict) set(identity any, key, value Value) {
	if place, found := d.places[identity]; found {
		d.values[place] = value
		return
	}
	if d.places == nil {
		d.places = map[any]int{}
	}
	d.places[identity] = len(d.keys)
	d.keys = append(d.keys, key)
	d.values = append(d.values, value)
}

// get returns nil if the dict has no such key.
func (d *Dict) get(identity any) Value {
	if place, found := d.places[identity]; found {
		return d.values[place]
	}
	return nil
}

// identityOf returns a Go value that is equal for the keys that Python takes as equal.
// It is nil for a list or a dict, which cannot be keys.
func (r *renderer) identityOf(key Value) any {
	r.spend(2)
	if text, ok := asText(key); ok {
		r.spendScan(len(text.text))
		return text.text
	}
	switch k := key.(type) {
	case List, *Dict:
		return nil
	case undefined:
		return undefined{}
	case noneType:
		return k
	case bool, int64, hugeInteger:
		return integerOf(k)
	case float64:
		if k == math.Trunc(k) && math.Abs(k) < 1<<63 {
			return int64(k)
		}
		return k
	}
	unsupported("a key of type %s", typeName(key))
	return nil
}

func (r *renderer) mustIdentify(key Value) any {
	identity := r.identityOf(key)
	if identity == nil {
		failOn(key, "be a key")
	}
	return identity
}

func (r *renderer) newDict() *Dict {
	r.reserve(2, objectBytes)
	return &Dict{}
}

func (r *renderer) put(d *Dict, key, value Value) {
	identity := r.mustIdentify(key)
	if d.get(identity) == nil {
		r.spend(4)
		r.reserve(1, objectBytes)
	}
	d.set(identity, key, value)
}

func (r *renderer) withKeywords(d *Dict, keywords []keyword) *Dict {
	for _, k := range keywords {
		r.put(d, k.name, k.value)
	}
	return d
}

// pairs returns a tuple of each key and its value.
func (r *renderer) pairs(d *Dict) []Value {
	r.spend(2 * len(d.keys))
	r.reserve(int64(len(d.keys)), valueBytes)
	pairs := make([]Value, len(d.keys))
	for i, key := range d.keys {
		pairs[i] = tuple{key, d.values[i]}
	}
	return pairs
}

// makeDict is Python's dict(), which takes a mapping or pairs, and keywords.
func (r *renderer) makeDict(args arguments) *Dict {
	dict := r.newDict()
	source := args.shift()
	if len(args.positional) > 0 {
		fail("%s takes at most one positional argument", args.callee)
	}
	checkDefined(source)
	if other, ok := source.(*Dict); ok {
		source = List(r.pairs(other))
	}
	for _, item := range r.collect(orElse(source, List{})) {
		pair := r.collect(item)
		if len(pair) != 2 {
			fail("%s needs pairs, and got %d values", args.callee, len(pair))
		}
		r.put(dict, pair[0], pair[1])
	}
	return r.withKeywords(dict, args.keywords)
}

var dictMethods = map[string]builtin{
	"keys": simple(func(_ *renderer, d Value) Value {
		return view{typeName: "dict_keys", items: dictOf(d).keys}
	}),
	"values": simple(func(_ *renderer, d Value) Value {
		return view{typeName: "dict_values", items: dictOf(d).values}
	}),
	"items": simple(func(r *renderer, d Value) Value {
		return view{typeName: "dict_items", items: r.pairs(dictOf(d))}
	}),
	"get": func(r *renderer, d Value, args arguments) Value {
		a := args.bind("key", "default?")
		return orElse(dictOf(d).get(r.mustIdentify(a[0])), orElse(a[1], None))
	},
	"copy":     simple(func(_ *renderer, d Value) Value { return d }), // Nothing can change either.
	"fromkeys": notImplemented,
}
