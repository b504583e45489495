package dump

import (
	"cmp"
	"errors"
	"slices"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
)

// The names of the arguments that are not inputs in package call's table. Package
// verify has those of the results.
const (
	DO          = "do"
	DFinalState = "dfinal_state"
	offsetsName = "cu_seqlens"
	gammaName   = "g_gamma"
	scaleName   = "scale"
)

var aliases = map[string]string{
	"h0": rule.InitialStates.DumpName, "ht": verify.FinalState, "dht": DFinalState, "dh0": verify.DState,
	"gk": rule.KeyGates.DumpName, "dgk": verify.DG, "gamma": gammaName, "dgamma": verify.DGamma, "offsets": offsetsName,
}

func canonical(spelling string) string { return cmp.Or(aliases[spelling], spelling) }

// operandNamed returns the rule's operand that a name stands for, or whose gradient it does.
func operandNamed(r *rule.Rule, name string) (rule.ID, bool) {
	for id, d := range r.All() {
		if name == d.DumpName || name == "d"+d.DumpName {
			return id, true
		}
	}
	return 0, false
}

// IsResult reports whether a name is that of a result, and not of an argument.
func IsResult(name string) bool { return slices.Contains(verify.Names, name) }

// rule returns the rule that the file's names imply. These names are short, and a
// tensor with too few axes to be the operand is taken for something else.
func (f *File) rule() (*rule.Rule, error) {
	has := func(name string, axes int) bool {
		e := f.content.Tensors[name]
		return isFloat(e) && len(e.Shape) >= axes
	}
	switch delta, dplr := has("beta", 3), has("a", 4) || has("b", 4); {
	case delta && dplr:
		return nil, errors.New("the file has the delta rule's beta and DPLR's a or b; choose with -rule")
	case delta:
		return rules.Delta, nil
	case dplr:
		return rules.DPLR, nil
	}
	return rules.GLA, nil
}

// A Layout says how a file's axes differ from those of the operators.
type Layout struct {
	HeadFirst  bool // [B,H,T,·] instead of [B,T,H,·]
	ValueFirst bool // [N,H,V,K] instead of [N,H,K,V]
}

// Axes returns the permutation that takes a tensor from the file's order to that
// of the operators, and back.
func (l Layout) Axes(name string, rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	switch {
	case verify.IsState(name) && l.ValueFirst && rank == 4:
		axes[2], axes[3] = 3, 2
	case !verify.IsState(name) && l.HeadFirst && rank >= 3:
		axes[1], axes[2] = 2, 1
	}
	return axes
}
