package main

import (
	"fmt"
	"strings"
)

// dispatch returns a Go file with a method of simd.Set for each kernel. Each method is a
// switch, because a call through a table of functions would make every operand escape to the heap.
func dispatch(sets []*target) string {
	var file strings.Builder
	fmt.Fprintf(&file, "package simd\n\nconst assembly = %t\n", len(sets) > 0)
	for _, k := range kernels {
		var forms []form
		for _, set := range sets {
			forms = append(forms, k.forms(set)...)
		}
		file.WriteString(k.method(forms))
		for _, f := range forms {
			fmt.Fprintf(&file, "\n//go:noescape\nfunc %s%s(%s)\n", k.name, f.suffix, k.params)
		}
	}
	return file.String()
}

// method returns the method that calls the first form whose condition holds, or else the plain Go form.
func (k kernel) method(forms []form) string {
	params := k.params
	if len(k.extensions) > 0 {
		params = "features Features, " + params
	}
	body := k.call("Go")
	if len(forms) > 0 {
		var cases strings.Builder
		for _, f := range forms {
			fmt.Fprintf(&cases, "case %s:\n%s\n", f.condition, k.call(f.suffix))
		}
		body = fmt.Sprintf("\nswitch {\n%sdefault:\n%s\n}\n", cases.String(), body)
	}
	return fmt.Sprintf("\nfunc (set Set) %s(%s) { %s }\n", k.name, params, body)
}

// call returns a Go expression that passes the kernel's parameters on to one of its forms.
func (k kernel) call(suffix string) string {
	var names []string
	for _, p := range parameters(k.params) {
		names = append(names, p.name)
	}
	return fmt.Sprintf("%s%s(%s)", k.name, suffix, strings.Join(names, ", "))
}

// A parameter is one entry of a kernel's signature.
type parameter struct{ name, goType string }

func parameters(signature string) []parameter {
	var list []parameter
	for text := range strings.SplitSeq(signature, ", ") {
		name, goType, _ := strings.Cut(text, " ")
		list = append(list, parameter{name, goType})
	}
	return list
}
