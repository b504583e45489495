package verify

import (
	"slices"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
)

// These are the names that most rules give their results, as flash-linear-attention spells them.
// [Name] has the name for any rule.
const (
	O          = "o"
	FinalState = "final_state"
	DQ         = "dq"
	DK         = "dk"
	DV         = "dv"
	DA         = "da"
	DB         = "db"
	DBeta      = "dbeta"
	DG         = "dg"
	DGamma     = "dg_gamma"
	DState     = "dinitial_state"
)

// Name returns the name of the result that goes with an operand: an output itself, or the gradient
// at an input. It is "" if the rule lacks the operand.
func Name(op *rule.Rule, id rule.ID) string {
	if op.Has(id) && id < rule.Inputs {
		return "d" + op.DumpName(id)
	}
	return op.DumpName(id)
}

// Names lists the results of every rule: the outputs, and then the gradient at each input.
var Names = slices.Concat(outputNames, namesBetween(0, rule.Inputs))

var outputNames = namesBetween(rule.Inputs, rule.IDs)

// namesBetween lists the results for the IDs from first up to end, each name once.
func namesBetween(first, end rule.ID) []string {
	var names []string
	for id := first; id < end; id++ {
		for _, op := range rules.All {
			if op.Has(id) && !slices.Contains(names, Name(op, id)) {
				names = append(names, Name(op, id))
			}
		}
	}
	return names
}

// IsGradient reports whether a result comes from the backward pass.
func IsGradient(name string) bool { return !slices.Contains(outputNames, name) }

// IsState reports whether a name is that of a state or of the gradient at one. Those have
// the shape [N,H,·,·].
func IsState(name string) bool { return stateNames[name] }

var stateNames = func() map[string]bool {
	names := map[string]bool{}
	for _, op := range rules.All {
		for _, d := range op.All() {
			if d.Axes[0] == rule.Sequences {
				names[d.DumpName] = true
				names["d"+d.DumpName] = true
			}
		}
	}
	return names
}()
