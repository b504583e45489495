package dump

import (
	"cmp"
	"errors"
	"slices"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/check/verify"
)

// The names of the arguments that are not inputs in package call's table. Package
// verify has those of the results.
const (
	DO          = "do"
	DFinalState = "dfinal_state"
	offsetsName = "cu_seqlens"
	scaleName   = "scale"
)

var aliases = map[string]string{
	"h0": call.State.String(), "ht": verify.FinalState, "dht": DFinalState, "dh0": verify.DState,
	"gk": call.G.String(), "dgk": verify.DG, "gamma": call.Gamma.String(), "dgamma": verify.DGamma, "offsets": offsetsName,
}

func canonical(spelling string) string { return cmp.Or(aliases[spelling], spelling) }

// operand returns the operand that a name stands for, or whose gradient it does.
func operand(name string) (call.ID, bool) {
	for id := range call.IDs {
		if name == id.String() || name == "d"+id.String() {
			return id, true
		}
	}
	return 0, false
}

// IsResult reports whether a name is that of a result, and not of an argument.
func IsResult(name string) bool { return slices.Contains(verify.Names, name) }

// rule returns the rule that the file's names imply. These names are short, and a
// tensor with too few axes to be the operand is taken for something else.
func (f *File) rule() (call.Rule, error) {
	has := func(id call.ID, axes int) bool {
		e := f.content.Tensors[id.String()]
		return isFloat(e) && len(e.Shape) >= axes
	}
	switch delta, dplr := has(call.Beta, 3), has(call.A, 4) || has(call.B, 4); {
	case delta && dplr:
		return 0, errors.New("the file has the delta rule's beta and DPLR's a or b; choose with -rule")
	case delta:
		return call.Delta, nil
	case dplr:
		return call.DPLR, nil
	}
	return call.GLA, nil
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
	case IsState(name) && l.ValueFirst && rank == 4:
		axes[2], axes[3] = 3, 2
	case !IsState(name) && l.HeadFirst && rank >= 3:
		axes[1], axes[2] = 2, 1
	}
	return axes
}

// IsState reports whether an argument or a result has the shape [N,H,K,V].
func IsState(name string) bool {
	id, _ := operand(name)
	return id == call.State || id == call.FinalState
}
