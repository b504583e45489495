package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
)

// Each element of each input is moved a little, weights through the piece's setter, and Σ dy⊙y
// must change as that element's gradient says.
func TestGradientsPredictTheLoss(t *testing.T) {
	for name, p := range newPieces() {
		if p.backward != nil {
			t.Run(name, func(t *testing.T) { testGradients(t, p) })
		}
	}
}

func testGradients(t *testing.T, p piece) {
	x, dy := normal(10, tokens, channels), normal(11, tokens, channels)
	loss := func() (total float64) {
		if p.load != nil {
			require.NoError(t, p.load())
		}
		y := filled(nan, tokens, channels)
		require.NoError(t, p.forward(y, x, 0))
		for i, value := range y.Data() {
			total += float64(value) * float64(dy.Data()[i])
		}
		return total
	}

	dx := filled(nan, tokens, channels)
	require.NoError(t, p.backward(dx, dy, x, 0))
	gradients := append(p.gradients, dx)
	for n, input := range append(p.parameters, x) {
		for i, original := range input.Data() {
			const step = 1. / 256
			input.Data()[i] = original + step
			above := loss()
			input.Data()[i] = original - step
			below := loss()
			input.Data()[i] = original
			require.InDelta(t, (above-below)/(2*step), gradients[n].Data()[i], 2e-3, "input %d, element %d", n, i)
		}
	}
}

func TestLinearGivesOnlyWhatIsAsked(t *testing.T) {
	l := must(nn.NewLinear(from(t, []float32{1, 2}, 2, 1), nil))
	dy, x := row(t, 10, 1), row(t, 3)

	dx := row(t, nan)
	require.NoError(t, l.Backward(dx, nil, nil, dy, nil, 0))
	require.Equal(t, []float32{12}, dx.Data())

	// The gradients of weights are added, here to two columns of one matrix.
	both := filled(100, 2, 2)
	dWeight, dBias := both.Slice(1, 0, 1), must(both.Slice(1, 1, 2).Reshape(2))
	require.NoError(t, l.Backward(nil, dWeight, nil, dy, x, 0))
	require.NoError(t, l.Backward(nil, nil, dBias, dy, nil, 0))
	require.Equal(t, []float32{130, 110, 103, 101}, both.Data())
}

func TestNoTokens(t *testing.T) {
	none, dWeight, dBias := filled(0, 0, channels), filled(7, channels, channels), filled(7, channels)
	linear := must(nn.NewLinear(dWeight, dBias))
	conv := must(nn.NewConv(dWeight, dBias, true))
	norm := must(nn.NewRMSNorm(dBias, channels, 1, 0, nn.NoGate))
	for i, err := range []error{
		linear.Forward(none, none, 0),
		linear.Backward(none, dWeight, dBias, none, none, 0),
		conv.Forward(none, none, nil, 0),
		conv.Backward(none, dWeight, dBias, none, none, nil, 0),
		servingConvPiece().forward(none, none, 0),
		norm.Forward(none, none, nil, 0),
		norm.Backward(none, nil, dBias, none, none, nil, 0),
		must(nn.NewRotary(2, 2, 10)).Forward(none, none, nil, 0),
		nn.SiLU(none, none, 0),
		newPieces()["decay.Softplus"].forward(none, none, 0),
	} {
		require.NoError(t, err, "call %d", i)
	}
	require.Equal(t, filled(7, channels, channels), dWeight)
	require.Equal(t, filled(7, channels), dBias)
}
