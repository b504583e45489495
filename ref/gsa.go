package ref

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// GSAInputs is [gsa.Inputs] in float64.
type GSAInputs struct {
	_ struct{}

	Q, K, V, S *tensor.Tensor[float64]
	G, State   *tensor.Tensor[float64]
	Offsets    []int
	Scale      float64
}

// GSAGradients is [gsa.Gradients] in float64.
type GSAGradients struct {
	_ struct{}

	Q, K, V, S *tensor.Tensor[float64]
	G, State   *tensor.Tensor[float64]
}

// GSAWiden is [Widen] for package gsa.
func GSAWiden[E gla.Element](in gsa.Inputs[E]) GSAInputs {
	return GSAInputs{
		Q:       tensor.Convert[float64](in.Q),
		K:       tensor.Convert[float64](in.K),
		V:       tensor.Convert[float64](in.V),
		S:       tensor.Convert[float64](in.S),
		G:       tensor.Convert[float64](in.G),
		State:   tensor.Convert[float64](in.State),
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

// GSAForward is [Forward] for package gsa.
func GSAForward(in GSAInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// GSABackward is [Backward] for package gsa.
func GSABackward(in GSAInputs, grad Outputs) (GSAGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return GSAGradients{Q: d.Q, K: d.K, V: d.V, S: d.Own[0], G: d.G, State: d.State}, err
}

func (in *GSAInputs) args() oracle.Args {
	return oracle.Args{
		Rule:    rules.GSA,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Own:     [rule.Owned]*tensor.Tensor[float64]{in.S},
		G:       in.G,
		State:   in.State,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}
