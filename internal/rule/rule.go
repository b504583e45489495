// Package rule describes what each rule takes and gives, and checks a call against that.
//
// A rule is one operator, such as gated linear attention or the delta rule. This package
// names none of them. Each rule's own package declares it with [Register], and its public
// functions pass their arguments to [Forward] and its relatives. The command, the benchmarks
// and the tests call those same functions, and so are written once for all rules.
package rule

import (
	"iter"
	"slices"

	"github.com/linattn/linattn/internal/operand/route"
)

// A Rule is the declaration of an operator.
type Rule struct {
	Name     string   // as errors and the command spell it
	Operands Operands // what it takes and gives
	HasNorm  bool     // whether it can normalise its queries and keys, given a NormEpsilon
	Engine   Engine   // what computes it
}

// Operands has the description of each operand that a rule has, and nil for the others.
type Operands [IDs]*Description

// An Engine computes a rule's results. Its methods get a problem that has passed every check,
// and options whose Kernels are set. They compute the destinations that are present.
type Engine interface {
	Forward(p *Problem, opt Options)
	Backward(p *Problem, opt Options)
}

// A Server is the engine of a rule that has a state.
type Server interface {
	Engine

	// Serve is Forward on a pool of states, along a route that has been checked too.
	Serve(p *Problem, plan *route.Plan, opt Options)
}

var registered []*Rule

// Register makes a rule known to [Named] and [Registered], and returns it. A rule's package
// calls it once, while it is initialised.
func Register(r *Rule) *Rule {
	for id, d := range r.All() {
		d.prepareNames(id)
	}
	registered = append(registered, r)
	return r
}

// Registered returns the rules of the packages that the program imports.
func Registered() []*Rule { return slices.Clone(registered) }

// Named returns a registered rule. It panics if the program does not import the rule's package.
func Named(name string) *Rule {
	for _, r := range registered {
		if r.Name == name {
			return r
		}
	}
	panic("rule: no rule is registered as " + name)
}

// String returns the rule's name.
func (r *Rule) String() string { return r.Name }

// Has reports whether the rule has an operand.
func (r *Rule) Has(id ID) bool { return r.Operands[id] != nil }

// TakesCache reports whether the rule's K and V may have more tokens than its Q. The queries of a
// sequence then belong to its last tokens.
func (r *Rule) TakesCache() bool { return r.Operands[K].Axes[1] == KeyTokens }

// All yields each operand that the rule has, in the order of their IDs.
func (r *Rule) All() iter.Seq2[ID, *Description] {
	return func(yield func(ID, *Description) bool) {
		for id, d := range &r.Operands {
			if d != nil && !yield(ID(id), d) {
				return
			}
		}
	}
}

// DumpName returns the name of an operand in a dump, or "" if the rule lacks it. The name of
// its gradient has a "d" in front.
func (r *Rule) DumpName(id ID) string {
	if !r.Has(id) {
		return ""
	}
	return r.Operands[id].DumpName
}
