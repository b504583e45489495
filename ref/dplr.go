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
	stored, other := tensor.Convert[float64, E], tensor.Convert[float64, float32]
	return DPLRInputs{stored(in.Q), stored(in.K), stored(in.V), stored(in.A), stored(in.B), other(in.G), other(in.State), in.Offsets, in.Scale}
}

// DPLRForward is [Forward] for package dplr.
func DPLRForward(in DPLRInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// DPLRBackward is [Backward] for package dplr.
func DPLRBackward(in DPLRInputs, grad Outputs) (DPLRGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return DPLRGradients{d.Q, d.K, d.V, d.Own[0], d.Own[1], d.G, d.State}, err
}

func (in *DPLRInputs) args() oracle.Args {
	return oracle.Args{
		Rule: rules.DPLR, Q: in.Q, K: in.K, V: in.V, Own: [rule.Owned]*tensor.Tensor[float64]{in.A, in.B}, G: in.G, State: in.State,
		Offsets: in.Offsets, Scale: in.Scale,
	}
}
