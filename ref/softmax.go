package ref

import (
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/softmax"
	"github.com/linattn/linattn/tensor"
)

// SoftmaxInputs is [softmax.Inputs] in float64.
type SoftmaxInputs struct {
	_ struct{}

	Q, K, V             *tensor.Tensor[float64]
	Offsets, KeyOffsets []int
	Scale               float64
}

// SoftmaxGradients is [softmax.Gradients] in float64.
type SoftmaxGradients struct {
	_ struct{}

	Q, K, V *tensor.Tensor[float64]
}

// SoftmaxWiden is [Widen] for package softmax.
func SoftmaxWiden[E gla.Element](in softmax.Inputs[E]) SoftmaxInputs {
	return SoftmaxInputs{
		Q:          tensor.Convert[float64](in.Q),
		K:          tensor.Convert[float64](in.K),
		V:          tensor.Convert[float64](in.V),
		Offsets:    in.Offsets,
		KeyOffsets: in.KeyOffsets,
		Scale:      in.Scale,
	}
}

// SoftmaxForward is [Forward] for package softmax. The State that it returns is nil.
func SoftmaxForward(in SoftmaxInputs) (Outputs, error) { return new(Meter).forward(in.args()) }

// SoftmaxBackward is [Backward] for package softmax. grad.State must be nil.
func SoftmaxBackward(in SoftmaxInputs, grad Outputs) (SoftmaxGradients, error) {
	d, err := new(Meter).backward(in.args(), grad)
	return SoftmaxGradients{Q: d.Q, K: d.K, V: d.V}, err
}

func (in *SoftmaxInputs) args() oracle.Args {
	return oracle.Args{
		Rule:       rules.Softmax,
		Q:          in.Q,
		K:          in.K,
		V:          in.V,
		Offsets:    in.Offsets,
		KeyOffsets: in.KeyOffsets,
		Scale:      in.Scale,
	}
}
