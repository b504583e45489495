package jinja

import (
	"cmp"
	"slices"
)

// A direction is the factor by which an order is multiplied.
type direction int

const (
	ascending  direction = 1
	descending direction = -1
)

func directionOf(reverse Value) direction {
	if isTrue(reverse) {
		return descending
	}
	return ascending
}

// sorted is Python's sorted. Items with equal keys keep their order, in either direction.
func (r *renderer) sorted(items []Value, keyOf func(Value) Value, d direction) List {
	type entry struct {
		key   Value
		place int
	}
	r.reserve(int64(len(items)), 2*valueBytes)
	entries := make([]entry, len(items))
	for i, item := range items {
		entries[i] = entry{key: keyOf(item), place: i}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		r.spend(2)
		return cmp.Or(int(d)*r.order(a.key, b.key), cmp.Compare(a.place, b.place))
	})
	sorted := make(List, len(items))
	for i, e := range entries {
		sorted[i] = items[e.place]
	}
	return sorted
}

// sortKey returns a function that gives what an item is compared by. Jinja ignores case unless it is told not to.
func (r *renderer) sortKey(path, caseSensitive Value) func(item Value) Value {
	get := r.getter(path, nil)
	return func(item Value) Value {
		r.spend(2)
		key := get(item)
		if text, ok := asText(key); ok && !isTrue(caseSensitive) {
			return r.changeCase(text, lower)
		}
		return key
	}
}

func sortFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("reverse?", "case_sensitive?", "attribute?")
	paths := List{a[2]}
	if text, ok := asText(a[2]); ok {
		paths = r.splitAt(text, ",", -1)
	}
	var parts []func(Value) Value
	for _, path := range paths {
		r.reserve(1, objectBytes)
		parts = append(parts, r.sortKey(path, a[1]))
	}
	keyOf := func(item Value) Value {
		r.reserve(int64(len(parts)), valueBytes)
		key := make(List, len(parts))
		for i, part := range parts {
			key[i] = part(item)
		}
		return key
	}
	return r.sorted(r.collect(subject), keyOf, directionOf(a[0]))
}

var placesInPair = map[string]int64{"key": 0, "value": 1}

func dictSortFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("case_sensitive?", "by?", "reverse?")
	place, found := placesInPair[textOf(orElse(a[1], own("key"))).text]
	if !found {
		fail("dictsort sorts only by key or by value")
	}
	return r.sorted(r.pairs(dictOf(subject)), r.sortKey(place, a[0]), directionOf(a[2]))
}

func uniqueFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("case_sensitive?", "attribute?")
	return r.newGenerator(func() iterator {
		keyOf, seen, next := r.sortKey(a[1], a[0]), r.newDict(), r.iterate(subject)
		return func() Value {
			for item := next(); item != nil; item = next() {
				if key := keyOf(item); !r.contains(seen, key) {
					r.put(seen, key, None)
					return item
				}
			}
			return nil
		}
	})
}

// extreme returns a filter that gives the item that would be first if all were sorted in a direction.
func extreme(d direction) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		a := args.bind("case_sensitive?", "attribute?")
		keyOf := r.sortKey(a[1], a[0])
		var best, bestKey Value
		for _, item := range r.collect(subject) {
			if key := keyOf(item); best == nil || int(d)*r.order(key, bestKey) < 0 {
				best, bestKey = item, key
			}
		}
		return orElse(best, noItem)
	}
}
