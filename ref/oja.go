package ref

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/oja"
	"github.com/linattn/linattn/tensor"
)

// OjaInputs is [oja.Inputs] in float64.
type OjaInputs struct {
	_ struct{}

	Q, K, V         *tensor.Tensor[float64]
	Beta, GV, State *tensor.Tensor[float64]
	Offsets         []int
	Scale           float64
}

// OjaGradients is [oja.Gradients] in float64.
type OjaGradients struct {
	_ struct{}

	Q, K, V         *tensor.Tensor[float64]
	Beta, GV, State *tensor.Tensor[float64]
}

// OjaWiden is [Widen] for package oja.
func OjaWiden[E gla.Element](in oja.Inputs[E]) OjaInputs {
	return OjaInputs{
		Q:       tensor.Convert[float64](in.Q),
		K:       tensor.Convert[float64](in.K),
		V:       tensor.Convert[float64](in.V),
		Beta:    tensor.Convert[float64](in.Beta),
		GV:      tensor.Convert[float64](in.GV),
		State:   tensor.Convert[float64](in.State),
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

// OjaForward is [Forward] for package oja.
func OjaForward(in OjaInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// OjaBackward is [Backward] for package oja.
func OjaBackward(in OjaInputs, grad Outputs) (OjaGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return OjaGradients{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta, GV: d.G, State: d.State}, err
}

func (in *OjaInputs) args() oracle.Args {
	return oracle.Args{
		Rule:    rules.Oja,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Beta:    in.Beta,
		G:       in.GV,
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}
