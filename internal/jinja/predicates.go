package jinja

// This file has what Jinja calls tests, as in "x is defined".

var typeTests = map[string]func(Value) bool{
	"defined":   func(v Value) bool { return !isUndefined(v) },
	"undefined": isUndefined,
	"none":      is[noneType],
	"boolean":   is[bool],
	"true":      func(v Value) bool { return v == true },
	"false":     func(v Value) bool { return v == false },
	"integer":   func(v Value) bool { return is[int64](v) || is[hugeInteger](v) },
	"float":     is[float64],
	"number":    isNumber,
	"string":    isText,
	"escaped":   is[markup],
	"mapping":   is[*Dict],
	"sequence":  isSequence,
	"iterable":  func(v Value) bool { return isSequence(v) || is[view](v) || is[*generator](v) || is[*loop](v) },
	"callable":  func(v Value) bool { return is[*function](v) || is[*macro](v) || is[*loop](v) || isUndefined(v) },
}

// isSequence is true of all that has a length and items, as Jinja's test is.
func isSequence(value Value) bool {
	return hasIndices(value) || is[*Dict](value) || isUndefined(value)
}

var comparisonTests = map[string]string{
	"==": "==", "eq": "==", "equalto": "==",
	"!=": "!=", "ne": "!=",
	"<": "<", "lt": "<", "lessthan": "<",
	">": ">", "gt": ">", "greaterthan": ">",
	"<=": "<=", "le": "<=",
	">=": ">=", "ge": ">=",
	"in": "in",
}

func (r *renderer) applyTest(name string, subject Value, args arguments) bool {
	r.spendScan(len(name))
	args.callee = name
	if test, found := typeTests[name]; found {
		args.bind()
		return test(subject)
	}
	if operator, found := comparisonTests[name]; found {
		return r.compare(operator, subject, args.bind("other")[0])
	}
	switch name {
	case "sameas":
		return r.isSame(subject, args.bind("other")[0])
	case "divisibleby":
		return !isTrue(r.calculate("%", subject, args.bind("num")[0]))
	case "even":
		args.bind()
		return !isTrue(r.calculate("%", subject, int64(2)))
	case "odd":
		args.bind()
		return r.equal(r.calculate("%", subject, int64(2)), int64(1))
	case "lower":
		args.bind()
		return r.hasOnlyCase(r.str(subject), isLower)
	case "upper":
		args.bind()
		return r.hasOnlyCase(r.str(subject), isUpper)
	}
	unsupported("the test %.40s", name)
	return false
}

// isSame is Python's operator is.
func (r *renderer) isSame(a, b Value) bool {
	switch a.(type) {
	case noneType, bool, *Dict, *namespace, *macro, *loop, *generator:
		return a == b
	}
	if typeName(a) == typeName(b) && r.equal(a, b) {
		unsupported("sameas for two equal values of type %s", typeName(a)) // It depends on Python's caches.
	}
	return false
}
