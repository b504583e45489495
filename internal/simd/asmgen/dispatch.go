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
		if len(sets) == 0 {
			fmt.Fprintf(&file, "\nfunc (Set) %s(%s) { %s }\n", k.name, k.params, k.call("Go"))
			continue
		}
		fmt.Fprintf(&file, "\nfunc (set Set) %s(%s) {\nswitch set {\n", k.name, k.params)
		for _, set := range sets {
			fmt.Fprintf(&file, "case %s:\n%s\n", set.name, k.call(set.name))
		}
		fmt.Fprintf(&file, "default:\n%s\n}\n}\n", k.call("Go"))
		for _, set := range sets {
			fmt.Fprintf(&file, "\n//go:noescape\nfunc %s%s(%s)\n", k.name, set.name, k.params)
		}
	}
	return file.String()
}

// call returns a Go expression that passes the kernel's parameters on to one of its forms.
func (k kernel) call(form string) string {
	var names []string
	for _, p := range k.parameters() {
		names = append(names, p.name)
	}
	return fmt.Sprintf("%s%s(%s)", k.name, form, strings.Join(names, ", "))
}

// A parameter is one entry of a kernel's signature.
type parameter struct{ name, goType string }

func (k kernel) parameters() []parameter {
	var list []parameter
	for text := range strings.SplitSeq(k.params, ", ") {
		name, goType, _ := strings.Cut(text, " ")
		list = append(list, parameter{name, goType})
	}
	return list
}
