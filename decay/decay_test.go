package decay_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/tensor"
)

func TestALiBi(t *testing.T) {
	for heads, exponents := range map[int][]float64{1: {-8}, 4: {-2, -4, -6, -8}, 6: {-2, -4, -6, -8, -1, -3}} {
		require.Equal(t, []int{heads}, decay.ALiBi(heads).Shape())
		for h, exponent := range exponents {
			require.Equal(t, float32(-math.Exp2(exponent)), decay.ALiBi(heads).At(h))
		}
	}
	require.Empty(t, decay.ALiBi(0).Data())
}

func TestLightning(t *testing.T) {
	require.InEpsilon(t, -0.707114, decay.Lightning(16, 0, 20).At(0), 1e-6)
	require.InEpsilon(t, -(9./19+1e-5)/2, decay.Lightning(16, 10, 20).At(1), 1e-6)
	require.InEpsilon(t, -1e-5/256, decay.Lightning(16, 19, 20).At(15), 1e-6)
	require.Equal(t, decay.Lightning(16, 0, 20), decay.Lightning(16, 0, 1), "one layer must not divide by zero")
	require.Panics(t, func() { decay.Lightning(16, 20, 20) })
}

func TestRetNet(t *testing.T) {
	gamma := decay.RetNet(64)
	require.InEpsilon(t, math.Log(31./32), gamma.At(0), 1e-7)
	require.InEpsilon(t, -0x1p-68, gamma.At(63), 1e-7)
}

func TestPairwise(t *testing.T) {
	spans := []float32{-1, 0, 90.5, -90.5, float32(math.Inf(-1))}
	decay.Pairwise(spans, spans)
	require.InEpsilon(t, 1/math.E, spans[0], 1e-7)
	require.Equal(t, []float32{1, 1, 0, 0}, spans[1:])
	require.Panics(t, func() { decay.Pairwise(spans[1:], spans) })
}

func TestValidate(t *testing.T) {
	gates := tensor.New[float64](2, 3)
	gates.Set(math.Inf(-1), 0, 0)
	require.NoError(t, decay.Validate(gates))
	require.NoError(t, decay.Validate[float32](nil))
	for _, bad := range []float64{1e-300, math.NaN(), math.Inf(1)} {
		gates.Set(bad, 1, 2)
		require.ErrorIs(t, decay.Validate(gates), decay.ErrGate)
		require.ErrorContains(t, decay.Validate(gates.Permute(1, 0)), "at [2 1]")
	}
}

func TestLogSigmoid(t *testing.T) {
	const tau = 16
	x, err := tensor.FromSlice([]float32{-1000, -3, 0, 3, 50, float32(math.Inf(-1)), float32(math.Inf(1))}, 7)
	require.NoError(t, err)
	gates, slopes := decay.LogSigmoid(x, tau), decay.LogSigmoidDerivative(x, tau)
	require.NoError(t, decay.Validate(gates))
	require.InEpsilonSlice(t, []float32{-1000. / tau, -3.04858735 / tau, -math.Ln2 / tau, -0.04858735 / tau, -1.92874985e-22 / tau}, gates.Data()[:5], 1e-6)
	require.InEpsilonSlice(t, []float32{1. / tau, 0.95257413 / tau, 0.5 / tau, 0.04742587 / tau, 1.92874985e-22 / tau}, slopes.Data()[:5], 1e-6)
	require.Equal(t, []float32{1. / tau, 0}, slopes.Data()[5:])
	require.Panics(t, func() { decay.LogSigmoid(x, 0) })
}
