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
	reverse, caseSensitive, attribute := a[0], a[1], a[2]
	paths := List{attribute}
	if text, ok := asText(attribute); ok {
		paths = r.splitAt(text, ",", -1)
	}
	var parts []func(Value) Value
	for _, path := range paths {
		r.reserve(1, objectBytes)
		parts = append(parts, r.sortKey(path, caseSensitive))
	}
	keyOf := func(item Value) Value {
		r.reserve(int64(len(parts)), valueBytes)
		key := make(List, len(parts))
		for i, part := range parts {
			key[i] = part(item)
		}
		return key
	}
	return r.sorted(r.collect(subject), keyOf, directionOf(reverse))
}

var placesInPair = map[string]int64{"key": 0, "value": 1}

func dictSortFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("case_sensitive?", "by?", "reverse?")
	caseSensitive, by, reverse := a[0], orElse(a[1], own("key")), a[2]
	place, found := placesInPair[textOf(by).text]
	if !found {
		fail("dictsort sorts only by key or by value")
	}
	return r.sorted(r.pairs(dictOf(subject)), r.sortKey(place, caseSensitive), directionOf(reverse))
}

func uniqueFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("case_sensitive?", "attribute?")
	caseSensitive, path := a[0], a[1]
	return r.newGenerator(func() iterator {
		keyOf := r.sortKey(path, caseSensitive)
		seen := r.newDict()
		next := r.iterate(subject)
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
		caseSensitive, path := a[0], a[1]
		keyOf := r.sortKey(path, caseSensitive)
		var best, bestKey Value
		for _, item := range r.collect(subject) {
			key := keyOf(item)
			isBetter := best == nil || int(d)*r.order(key, bestKey) < 0
			if isBetter {
				best, bestKey = item, key
			}
		}
		return orElse(best, noItem)
	}
}
