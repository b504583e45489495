package ref

import (
	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/tensor"
)

// DeltaInputs is [delta.Inputs] in float64.
type DeltaInputs struct {
	Q, K, V            *tensor.Tensor[float64]
	Beta, G, State     *tensor.Tensor[float64]
	Offsets            []int
	Scale, NormEpsilon float64
}

// DeltaGradients is [delta.Gradients] in float64.
type DeltaGradients struct {
	Q, K, V        *tensor.Tensor[float64]
	Beta, G, State *tensor.Tensor[float64]
}

// DeltaWiden is [Widen] for package delta.
func DeltaWiden[E gla.Element](in delta.Inputs[E]) DeltaInputs {
	return DeltaInputs{
		Q:           tensor.Convert[float64](in.Q),
		K:           tensor.Convert[float64](in.K),
		V:           tensor.Convert[float64](in.V),
		Beta:        tensor.Convert[float64](in.Beta),
		G:           tensor.Convert[float64](in.G),
		State:       tensor.Convert[float64](in.State),
		Offsets:     in.Offsets,
		Scale:       in.Scale,
		NormEpsilon: in.NormEpsilon,
	}
}

// DeltaForward is [Forward] for package delta.
func DeltaForward(in DeltaInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// DeltaBackward is [Backward] for package delta.
func DeltaBackward(in DeltaInputs, grad Outputs) (DeltaGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return DeltaGradients{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta, G: d.G, State: d.State}, err
}

func (in *DeltaInputs) args() oracle.Args {
	return oracle.Args{
		Rule:        rules.Delta,
		Q:           in.Q,
		K:           in.K,
		V:           in.V,
		Beta:        in.Beta,
		G:           in.G,
		State:       in.State,
		Offsets:     in.Offsets,
		Scale:       in.Scale,
		NormEpsilon: in.NormEpsilon,
	}
}
