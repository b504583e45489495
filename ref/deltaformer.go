package ref

import (
	"github.com/linattn/linattn/deltaformer"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/tensor"
)

// DeltaFormerInputs is [deltaformer.Inputs] in float64.
type DeltaFormerInputs struct {
	_ struct{}

	Q, K, V, Beta *tensor.Tensor[float64]
	Offsets       []int
	Scale         float64
}

// DeltaFormerGradients is [deltaformer.Gradients] in float64.
type DeltaFormerGradients struct {
	_ struct{}

	Q, K, V, Beta *tensor.Tensor[float64]
}

// DeltaFormerWiden is [Widen] for package deltaformer.
func DeltaFormerWiden[E gla.Element](in deltaformer.Inputs[E]) DeltaFormerInputs {
	return DeltaFormerInputs{
		Q:       tensor.Convert[float64](in.Q),
		K:       tensor.Convert[float64](in.K),
		V:       tensor.Convert[float64](in.V),
		Beta:    tensor.Convert[float64](in.Beta),
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}

// DeltaFormerForward is [Forward] for package deltaformer. The State that it returns is nil.
func DeltaFormerForward(in DeltaFormerInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// DeltaFormerBackward is [Backward] for package deltaformer. grad.State must be nil.
func DeltaFormerBackward(in DeltaFormerInputs, grad Outputs) (DeltaFormerGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return DeltaFormerGradients{Q: d.Q, K: d.K, V: d.V, Beta: d.Beta}, err
}

func (in *DeltaFormerInputs) args() oracle.Args {
	return oracle.Args{
		Rule:    rules.DeltaFormer,
		Q:       in.Q,
		K:       in.K,
		V:       in.V,
		Beta:    in.Beta,
		Offsets: in.Offsets,
		Scale:   in.Scale,
	}
}
