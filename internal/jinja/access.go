package jinja

import (
	"slices"
	"strings"
)

// attributeOrItem is object.name, which Jinja takes as object["name"] if there is no such attribute.
func (r *renderer) attributeOrItem(object Value, name string) Value {
	checkDefined(object)
	if value := r.attribute(object, name); value != nil {
		return value
	}
	if dict, ok := object.(*Dict); ok {
		r.spend(1)
		if value := dict.get(name); value != nil {
			return value
		}
	}
	return missingAttribute(name)
}

func missingAttribute(name string) undefined {
	return undefined{name: name, reason: "is not an attribute of the value"}
}

// itemOrAttribute is object[key], which Jinja takes as an attribute if there is no such item.
func (r *renderer) itemOrAttribute(object, key Value) Value {
	checkDefined(object)
	if value := r.item(object, key); value != nil {
		return value
	}
	name, isName := asText(key)
	if !isName {
		return undefined{reason: "the value has no such item"}
	}
	r.spendScan(len(name.text))
	return orElse(r.attribute(object, name.text), undefined{name: name.text, reason: "is not a key of the value"})
}

// item returns nil if there is no such item.
func (r *renderer) item(object, key Value) Value {
	if dict, ok := object.(*Dict); ok {
		return dict.get(r.identityOf(key))
	}
	if _, isIndex := asInteger(key); !isIndex || !hasIndices(object) {
		return nil
	}
	length := r.length(object)
	index := sizeOf(key)
	if index < 0 {
		index += length
	}
	if index < 0 || index >= length {
		return nil
	}
	if isText(object) {
		return r.slice(object, int64(index), int64(index+1), None)
	}
	return itemAt(object, index)
}

func hasIndices(value Value) bool {
	switch value.(type) {
	case Text, markup, List, tuple, numberRange:
		return true
	}
	return false
}

var (
	// The sandbox hides the methods that would change a value.
	dictChangers = strings.Fields("clear pop popitem setdefault update")
	listChangers = strings.Fields("append clear extend insert pop remove reverse sort")

	numberAttributes = strings.Fields(`as_integer_ratio bit_count bit_length conjugate denominator from_bytes
		fromhex hex imag is_integer numerator real to_bytes`)
)

// attribute returns nil if there is no such attribute.
func (r *renderer) attribute(object Value, name string) Value {
	r.spend(1)
	var methods map[string]builtin
	var changers []string
	switch o := object.(type) {
	case *namespace:
		return o.attributes.get(name)
	case *loop:
		return o.attribute(r, name)
	case Text:
		methods = textMethods
	case *Dict:
		methods, changers = dictMethods, dictChangers
	case List:
		methods, changers = sequenceMethods, listChangers
	case tuple:
		methods = sequenceMethods
	default:
		checkNoAttribute(object, name)
	}
	if slices.Contains(changers, name) {
		return undefined{name: name, reason: "would change a value, which is unsafe"}
	}
	if method, found := methods[name]; found {
		return &function{name: name, run: method, subject: object}
	}
	return nil
}

// checkNoAttribute fails if Python may have an attribute that this package does not.
func checkNoAttribute(object Value, name string) {
	mayExist := true
	switch o := object.(type) {
	case noneType:
		mayExist = false
	case bool, int64, float64, hugeInteger:
		mayExist = slices.Contains(numberAttributes, name)
	case markup:
		mayExist = textMethods[name] != nil
	case *generator:
		mayExist = strings.HasPrefix(name, "gi_") || slices.Contains([]string{"close", "send", "throw"}, name)
	case *function:
		mayExist = o.name == "dict"
	}
	if mayExist {
		unsupported("the attribute %.40s of a value of type %s", name, typeName(object))
	}
}

// notImplemented stands for a function that Python has, so that templates find it defined.
func notImplemented(_ *renderer, _ Value, args arguments) Value {
	unsupported("%s", args.callee)
	return nil
}

var sequenceMethods = map[string]builtin{
	"index": func(r *renderer, sequence Value, args arguments) Value {
		index := r.indexOf(sequence, args.bind("value")[0])
		if index < 0 {
			fail("index did not find the value")
		}
		return int64(index)
	},
	"count": func(r *renderer, sequence Value, args arguments) Value {
		wanted := args.bind("value")[0]
		var count int64
		for _, item := range r.collect(sequence) {
			if r.equal(item, wanted) {
				count++
			}
		}
		return count
	},
	"copy": simple(func(_ *renderer, sequence Value) Value { return sequence }),
}
