package jinja

import (
	"slices"
	"strings"
)

// A builtin is a filter, a method or a global function. A global function has no subject.
type builtin func(r *renderer, subject Value, args arguments) Value

// A function is a global function, or a method that is bound to its subject.
type function struct {
	name    string
	run     builtin
	subject Value
}

func (r *renderer) call(callee Value, args arguments) Value {
	switch callee := callee.(type) {
	case *function:
		args.callee = callee.name
		return callee.run(r, callee.subject, args)
	case *macro:
		r.spend(scopeOperations)
		return callee.call(r, args)
	case *loop:
		args.callee = "loop"
		return callee.recurse(r, args)
	}
	failOn(callee, "be called")
	return nil
}

// An argument is a part of a call in the source. Its name is empty, a keyword, or * or ** for one that is spread.
type argument struct {
	name  string
	value expression
}

// arguments are the values that a call passes.
type arguments struct {
	callee     string // its name, for errors
	positional []Value
	keywords   []keyword
}

type keyword struct {
	name  Text
	value Value
}

func (r *renderer) evaluateArguments(list []argument) arguments {
	r.spend(callOperations)
	var args arguments
	for _, a := range list {
		value := r.evaluate(a.value)
		r.reserve(1, slotBytes)
		switch a.name {
		case "":
			args.positional = append(args.positional, value)
		case "*":
			items := r.collect(value)
			r.reserve(int64(len(items)), valueBytes)
			args.positional = append(args.positional, items...)
		case "**":
			dict := dictOf(value)
			r.reserve(int64(len(dict.keys)), valueBytes)
			for i, key := range dict.keys {
				args.keywords = append(args.keywords, keyword{name: textOf(key), value: dict.values[i]})
			}
		default:
			args.keywords = append(args.keywords, keyword{name: own(a.name), value: value})
		}
	}
	return args
}

// bind returns a value for each parameter, or nil for an optional one that was left out.
// The name of an optional parameter ends with a question mark.
func (a arguments) bind(parameters ...string) []Value {
	if len(a.positional) > len(parameters) {
		fail("%s with more than %d arguments is not supported", a.callee, len(parameters))
	}
	values := make([]Value, len(parameters))
	copy(values, a.positional)
	for _, k := range a.keywords {
		i := slices.IndexFunc(parameters, func(p string) bool { return strings.TrimSuffix(p, "?") == k.name.text })
		if i < 0 || values[i] != nil {
			fail("%s cannot take the argument %.40s", a.callee, k.name)
		}
		values[i] = k.value
	}
	for i, name := range parameters {
		if values[i] == nil && !strings.HasSuffix(name, "?") {
			fail("%s lacks the argument %s", a.callee, name)
		}
	}
	return values
}

// take removes a keyword argument and returns it, or nil if there is none.
func (a *arguments) take(name string) Value {
	for i, k := range a.keywords {
		if k.name.text == name {
			a.keywords = slices.Concat(a.keywords[:i], a.keywords[i+1:])
			return k.value
		}
	}
	return nil
}

// shift removes the first positional argument and returns it, or nil if there is none.
func (a *arguments) shift() Value {
	if len(a.positional) == 0 {
		return nil
	}
	first := a.positional[0]
	a.positional = a.positional[1:]
	return first
}

func orElse(value, fallback Value) Value {
	if value == nil {
		return fallback
	}
	return value
}

// isGiven is false for an argument that was left out or is None, which Python's functions mostly take alike.
func isGiven(value Value) bool {
	return value != nil && value != None
}

// simple returns a builtin that takes no arguments.
func simple(run func(r *renderer, subject Value) Value) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		args.bind()
		return run(r, subject)
	}
}
