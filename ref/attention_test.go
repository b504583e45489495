package ref_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/deltaformer"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/softmax"
	"github.com/linattn/linattn/tensor"
)

// requireNear holds the kernels' results to the oracle's, with which they share no arithmetic.
func requireNear(t *testing.T, want []*wide, got []*tensor.Tensor[float32]) {
	for i := range want {
		require.InDeltaSlice(t, want[i].Data(), got[i].Data(), 1e-5, "result %d", i)
	}
}

func TestSoftmax(t *testing.T) {
	drawn, atOutputs := synth.Spec{Rule: rules.Softmax, T: 9, Hq: 4, Hk: 1, H: 2, K: 2, V: 3}.Make()
	narrow := softmax.Inputs[float32]{
		Q:          drawn.Q.Slice(1, 0, 5),
		K:          drawn.K,
		V:          drawn.V,
		Offsets:    []int{0, 2, 5},
		KeyOffsets: []int{0, 5, 9},
		Scale:      0.7,
	}
	do := atOutputs.O.Slice(1, 0, 5)

	in, grad := ref.SoftmaxWiden(narrow), ref.Outputs{O: tensor.Convert[float64](do)}
	forward := func() (ref.Outputs, error) { return ref.SoftmaxForward(in) }
	want, err := forward()
	require.NoError(t, err)
	d, err := ref.SoftmaxBackward(in, grad)
	require.NoError(t, err)
	requireDerivatives(t, grad, forward, []*wide{in.Q, in.K, in.V}, []*wide{d.Q, d.K, d.V})

	out, err := softmax.Forward(narrow, softmax.Options{})
	require.NoError(t, err)
	got, err := softmax.Backward(narrow, softmax.Outputs[float32]{O: do}, softmax.Options{})
	require.NoError(t, err)
	wanted := []*wide{want.O, d.Q, d.K, d.V}
	results := []*tensor.Tensor[float32]{out.O, got.Q, got.K, got.V}
	requireNear(t, wanted, results)
}

func TestDeltaFormer(t *testing.T) {
	drawn, atOutputs := synth.Spec{Rule: rules.DeltaFormer, T: 9, Hq: 4, Hk: 1, H: 2, K: 2, V: 3}.Make()
	narrow := deltaformer.Inputs[float32]{
		Q:       drawn.Q,
		K:       drawn.K,
		V:       drawn.V,
		Beta:    drawn.Beta,
		Offsets: []int{0, 4, 9},
		Scale:   0.7,
	}

	in, grad := ref.DeltaFormerWiden(narrow), ref.Outputs{O: tensor.Convert[float64](atOutputs.O)}
	forward := func() (ref.Outputs, error) { return ref.DeltaFormerForward(in) }
	want, err := forward()
	require.NoError(t, err)
	d, err := ref.DeltaFormerBackward(in, grad)
	require.NoError(t, err)
	requireDerivatives(t, grad, forward, []*wide{in.Q, in.K, in.V, in.Beta}, []*wide{d.Q, d.K, d.V, d.Beta})

	out, err := deltaformer.Forward(narrow, deltaformer.Options{})
	require.NoError(t, err)
	narrowGrad := deltaformer.Outputs[float32]{O: atOutputs.O}
	got, err := deltaformer.Backward(narrow, narrowGrad, deltaformer.Options{})
	require.NoError(t, err)
	wanted := []*wide{want.O, d.Q, d.K, d.V, d.Beta}
	results := []*tensor.Tensor[float32]{out.O, got.Q, got.K, got.V, got.Beta}
	requireNear(t, wanted, results)
}

// If all the values are equal, the weights do not matter. Rounding noise in these gradients would
// make a kernel's exact zeros look wrong.
func TestEqualValuesGiveNoGradientAtTheScores(t *testing.T) {
	drawn, grad := synth.Spec{Rule: rules.Softmax, T: 20, H: 1, K: 8, V: 65}.Make()
	in := ref.SoftmaxWiden(softmax.Inputs[float32]{Q: drawn.Q, K: drawn.K, V: drawn.V})
	for i := range in.V.Data() {
		in.V.Data()[i] = 0.1
	}
	d, err := ref.SoftmaxBackward(in, ref.Outputs{O: tensor.Convert[float64](grad.O)})
	require.NoError(t, err)
	require.Zero(t, floats.Norm(d.Q.Data(), 1))
	require.Zero(t, floats.Norm(d.K.Data(), 1))
}
