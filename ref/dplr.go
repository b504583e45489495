package ref

import (
	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// DPLRInputs is [dplr.Inputs] in float64.
type DPLRInputs struct {
	Q, K, V, A, B *tensor.Tensor[float64]
	G, State      *tensor.Tensor[float64]
	Offsets       []int
	Scale         float64
}

// DPLRGradients is [dplr.Gradients] in float64.
type DPLRGradients struct {
	Q, K, V, A, B *tensor.Tensor[float64]
	G, State      *tensor.Tensor[float64]
}

// DPLRWiden is [Widen] for package dplr.
func DPLRWiden[E gla.Element](in dplr.Inputs[E]) DPLRInputs {
	return DPLRInputs{
		Q:       tensor.Convert[float64](in.Q),
		K:       tensor.Convert[float64](in.K),
		V:       tensor.Convert[float64](in.V),
		A:       tensor.Convert[float64](in.A),
		B:       tensor.Convert[float64](in.B),
		G:       tensor.Convert[float64](in.G),
		State:   tensor.Convert[float64](in.State),
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

// DPLRForward is [Forward] for package dplr.
func DPLRForward(in DPLRInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// DPLRBackward is [Backward] for package dplr.
func DPLRBackward(in DPLRInputs, grad Outputs) (DPLRGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return DPLRGradients{Q: d.Q, K: d.K, V: d.V, A: d.Own[0], B: d.Own[1], G: d.G, State: d.State}, err
}

func (in *DPLRInputs) args() oracle.Args {
	return oracle.Args{
		Rule:    rules.DPLR,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Own:     [rule.Owned]*tensor.Tensor[float64]{in.A, in.B},
		G:       in.G,
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}
