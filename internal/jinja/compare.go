package jinja

import (
	"cmp"
	"math"
	"math/big"
	"strings"
)

func (r *renderer) compare(operator string, a, b Value) bool {
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "in":
		return r.contains(b, a)
	case "not in":
		return !r.contains(b, a)
	}
	if isNaN(a) || isNaN(b) {
		return false
	}
	order := r.order(a, b)
	switch operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	default:
		return order >= 0
	}
}

func isNaN(value Value) bool {
	x, ok := value.(float64)
	return ok && math.IsNaN(x)
}

func isNumber(value Value) bool {
	switch value.(type) {
	case bool, int64, float64, hugeInteger:
		return true
	}
	return false
}

func (r *renderer) equal(a, b Value) bool {
	r.descend()
	defer r.ascend()
	if isNumber(a) && isNumber(b) {
		return !isNaN(a) && !isNaN(b) && r.orderNumbers(a, b) == 0
	}
	if isText(a) && isText(b) {
		x, y := textOf(a).text, textOf(b).text
		r.spend(min(len(x), len(y)) / bytesPerScan)
		return x == y
	}
	r.spend(2)
	if typeName(a) != typeName(b) {
		return false
	}
	switch x := a.(type) {
	case undefined:
		return true
	case List, tuple, numberRange:
		return r.length(a) == r.length(b) && r.firstDifference(a, b) == r.length(a)
	case *Dict:
		return r.equalDicts(x, b.(*Dict))
	case view, *function:
		unsupported("comparing two values of type %s", typeName(a))
	}
	return a == b
}

// firstDifference returns how many items two sequences start with alike.
func (r *renderer) firstDifference(a, b Value) int {
	common := min(r.length(a), r.length(b))
	for i := range common {
		if !r.equal(itemAt(a, i), itemAt(b, i)) {
			return i
		}
	}
	return common
}

func (r *renderer) equalDicts(a, b *Dict) bool {
	if a == b {
		return true
	}
	if len(a.keys) != len(b.keys) {
		return false
	}
	for i, key := range a.keys {
		other := b.get(r.identityOf(key))
		if other == nil || !r.equal(a.values[i], other) {
			return false
		}
	}
	return true
}

// order returns a negative number if a < b, a positive one if a > b, and otherwise zero.
func (r *renderer) order(a, b Value) int {
	r.descend()
	defer r.ascend()
	r.spend(1)
	switch {
	case isNumber(a) && isNumber(b):
		return r.orderNumbers(a, b)
	case isText(a) && isText(b):
		x, y := textOf(a).text, textOf(b).text
		r.spendScan(min(len(x), len(y)))
		return strings.Compare(x, y) // UTF-8 keeps the order of characters.
	case is[List](a) && is[List](b), is[tuple](a) && is[tuple](b):
		if i := r.firstDifference(a, b); i < min(r.length(a), r.length(b)) {
			return r.order(itemAt(a, i), itemAt(b, i))
		}
		return cmp.Compare(r.length(a), r.length(b))
	}
	checkDefined(b)
	failOn(a, "be ordered with one of type "+typeName(b))
	return 0
}

func (r *renderer) orderNumbers(a, b Value) int {
	m, aIsInteger := asInteger(a)
	n, bIsInteger := asInteger(b)
	if aIsInteger && bIsInteger {
		return cmp.Compare(m, n)
	}
	x, y := floatOf(a), floatOf(b)
	switch {
	case isNaN(a) || isNaN(b):
		unsupported("ordering NaN")
	case x == y && aIsInteger: // The conversion may have rounded m, and Python compares exactly.
		r.spend(4)
		return new(big.Float).SetInt64(m).Cmp(big.NewFloat(y))
	case x == y && bIsInteger:
		return -r.orderNumbers(b, a)
	}
	return cmp.Compare(x, y)
}

// contains is Python's item in container.
func (r *renderer) contains(container, item Value) bool {
	if text, ok := asText(container); ok {
		part := textOf(item)
		r.spendSearch(text.text, part.text)
		return strings.Contains(text.text, part.text)
	}
	if dict, ok := container.(*Dict); ok {
		return dict.get(r.mustIdentify(item)) != nil
	}
	return r.indexOf(container, item) >= 0
}

func (r *renderer) indexOf(container, wanted Value) int {
	next := r.iterate(container)
	for index := 0; ; index++ {
		item := next()
		if item == nil {
			return -1
		}
		if r.equal(item, wanted) {
			return index
		}
	}
}
