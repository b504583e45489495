package jinja

import (
	"slices"
	"unicode/utf8"
)

// An iterator returns the next item, or nil at the end.
type iterator func() Value

// A generator is what filters such as map and select return. As in Python, it works out each item when that is
// asked for, can be read only once, has no length, and is true even if it is empty.
type generator struct{ next iterator }

// newGenerator returns a generator that calls start when its first item is asked for.
func (r *renderer) newGenerator(start func() iterator) *generator {
	r.reserve(2, objectBytes)
	var next iterator
	return &generator{next: func() Value {
		r.descend()
		defer r.ascend()
		if next == nil {
			next = start()
		}
		return next()
	}}
}

func (r *renderer) iterate(value Value) iterator {
	if text, ok := asText(value); ok {
		return r.iterateCharacters(text)
	}
	switch v := value.(type) {
	case *generator:
		return v.next
	case *Dict:
		return r.iterate(List(v.keys))
	case undefined:
		return r.iterate(List{})
	case *loop:
		unsupported("iterating over loop")
	}
	count, ok := countOf(value)
	if !ok {
		failOn(value, "be iterated over")
	}
	index := 0
	return func() Value {
		if index == count {
			return nil
		}
		r.spend(1)
		index++
		return itemAt(value, index-1)
	}
}

// itemAt returns an item of a list, a tuple, a view or a range.
func itemAt(sequence Value, index int) Value {
	if numbers, ok := sequence.(numberRange); ok {
		return numbers.start + int64(index)*numbers.stride
	}
	items, _ := itemsOf(sequence)
	return items[index]
}

func (r *renderer) iterateCharacters(text Text) iterator {
	offset := 0
	return func() Value {
		if offset == len(text.text) {
			return nil
		}
		r.spend(5)
		start := offset
		offset += len(firstCharacter(text.text[start:]))
		return r.cut(text, start, offset)
	}
}

// collect returns all of a value's items. The caller must not change them.
func (r *renderer) collect(value Value) []Value {
	if items, ok := itemsOf(value); ok {
		r.spend(len(items) / itemsPerCopy)
		return items
	}
	var items []Value
	next := r.iterate(value)
	for item := next(); item != nil; item = next() {
		r.reserve(1, valueBytes)
		items = append(items, item)
	}
	return items
}

func (r *renderer) reversed(value Value) List {
	items := r.collect(value)
	r.reserve(int64(len(items)), slotBytes)
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

// length is Python's len.
func (r *renderer) length(value Value) int {
	if isText(value) {
		text := textOf(value).text
		r.spend(1 + len(text)/bytesPerCount)
		return utf8.RuneCountInString(text)
	}
	if l, ok := value.(*loop); ok {
		return l.length(r)
	}
	count, ok := countOf(value)
	if !ok && !isUndefined(value) {
		failOn(value, "have a length")
	}
	return count
}
