package jinja

// A Value is a value of Python's. Callers may pass [None], a bool, an int64, a float64, a [Text], a [List]
// or a [*Dict]. A nil Value is never one of Python's, and stands for one that is missing.
type Value any

type noneType struct{}

// None is Python's None.
var None Value = noneType{}

// A List is Python's list.
type List []Value

type tuple []Value

// A view is what a dict's keys, values or items method returns.
type view struct {
	typeName string
	items    []Value
}

// A numberRange is Python's range.
type numberRange struct {
	start, stride int64
	length        int
}

// A hugeInteger is a number from JSON that does not fit in 64 bits. It can be printed but not computed with.
type hugeInteger string

// A markup is a text that the filter safe or escape has marked. Adding a plain text to it escapes that for HTML.
type markup struct{ Text }

// A namespace is the only value that a template can change.
type namespace struct{ attributes *Dict }

// An undefined stands for what does not exist. It is false, empty and prints as nothing, and all else fails.
type undefined struct{ name, reason string }

func (u undefined) fail() {
	if u.name == "" {
		fail("%s", u.reason)
	}
	fail("%.100q %s", u.name, u.reason)
}

func isUndefined(value Value) bool {
	return is[undefined](value)
}

func is[T any](value Value) bool {
	_, ok := value.(T)
	return ok
}

// isTrue is Python's bool. A missing value is false.
func isTrue(value Value) bool {
	switch v := value.(type) {
	case nil, noneType, undefined:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case float64:
		return v != 0
	case Text:
		return v.text != ""
	case markup:
		return v.text != ""
	}
	count, isContainer := countOf(value)
	return !isContainer || count > 0
}

// countOf returns how many items a container has.
func countOf(value Value) (count int, isContainer bool) {
	switch v := value.(type) {
	case numberRange:
		return v.length, true
	case *Dict:
		return len(v.keys), true
	}
	items, ok := itemsOf(value)
	return len(items), ok
}

// itemsOf returns the items of a value that holds them in a slice.
func itemsOf(value Value) (items []Value, ok bool) {
	switch v := value.(type) {
	case List:
		return v, true
	case tuple:
		return v, true
	case view:
		return v.items, true
	}
	return nil, false
}

func asText(value Value) (text Text, ok bool) {
	switch v := value.(type) {
	case Text:
		return v, true
	case markup:
		return v.Text, true
	}
	return Text{}, false
}

func isText(value Value) bool {
	return is[Text](value) || is[markup](value)
}

func textOf(value Value) Text {
	text, ok := asText(value)
	if !ok {
		failOn(value, "be used as a string")
	}
	return text
}

// asInteger takes a bool for 0 or 1, as Python does.
func asInteger(value Value) (n int64, ok bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case hugeInteger:
		failOverflow()
	}
	return 0, false
}

func integerOf(value Value) int64 {
	n, ok := asInteger(value)
	if !ok {
		failOn(value, "be used as an integer")
	}
	return n
}

// sizeOf returns an integer that is used as an index or a count. Beyond any real size, it is cut to fit an int.
func sizeOf(value Value) int {
	const beyond = 1<<30 - 1
	return int(max(-beyond, min(integerOf(value), beyond)))
}

func asFloat(value Value) (x float64, ok bool) {
	if n, ok := asInteger(value); ok {
		return float64(n), true
	}
	x, ok = value.(float64)
	return x, ok
}

func floatOf(value Value) float64 {
	x, ok := asFloat(value)
	if !ok {
		failOn(value, "be used as a number")
	}
	return x
}

func dictOf(value Value) *Dict {
	dict, ok := value.(*Dict)
	if !ok {
		failOn(value, "be used as a mapping")
	}
	return dict
}

// failOn says that a value cannot do something, or why it is undefined.
func failOn(value Value, action string) {
	checkDefined(value)
	fail("a value of type %s cannot %s", typeName(value), action)
}

func checkDefined(value Value) {
	if u, ok := value.(undefined); ok {
		u.fail()
	}
}

func typeName(value Value) string {
	switch v := value.(type) {
	case noneType:
		return "NoneType"
	case bool:
		return "bool"
	case int64, hugeInteger:
		return "int"
	case float64:
		return "float"
	case Text:
		return "str"
	case markup:
		return "Markup"
	case List:
		return "list"
	case tuple:
		return "tuple"
	case view:
		return v.typeName
	case numberRange:
		return "range"
	case *Dict:
		return "dict"
	case *namespace:
		return "Namespace"
	case *generator:
		return "generator"
	case *loop:
		return "LoopContext"
	case undefined:
		return "Undefined"
	}
	return "function"
}
