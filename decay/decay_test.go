package decay_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/tensor"
)

func TestALiBi(t *testing.T) {
	for heads, exponents := range map[int][]float64{
		1: {-8},
		4: {-2, -4, -6, -8},
		6: {-2, -4, -6, -8, -1, -3},
	} {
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
	for _, c := range []struct{ x, gate, slope float64 }{
		{x: -1000, gate: -1000, slope: 1},
		{x: -3, gate: -3.04858735, slope: 0.95257413},
		{x: 0, gate: -math.Ln2, slope: 0.5},
		{x: 3, gate: -0.04858735, slope: 0.04742587},
		{x: 50, gate: -1.92874985e-22, slope: 1.92874985e-22},
	} {
		x := scalar(c.x)
		require.InEpsilon(t, c.gate/tau, decay.LogSigmoid(x, tau).At(0, 0), 1e-6)
		require.InEpsilon(t, c.slope/tau, decay.LogSigmoidDerivative(x, tau).At(0, 0), 1e-6)
		require.NoError(t, decay.LogSigmoidBackward(x, scalar(2), x, tau, 0))
		require.InEpsilon(t, 2*c.slope/tau, x.At(0, 0), 1e-6)
	}
	for x, slope := range map[float64]float32{math.Inf(-1): 1. / tau, math.Inf(1): 0} {
		require.NoError(t, decay.Validate(decay.LogSigmoid(scalar(x), tau)))
		require.Equal(t, slope, decay.LogSigmoidDerivative(scalar(x), tau).At(0, 0))
	}
	require.Panics(t, func() { decay.LogSigmoid(scalar(1), 0) })
	require.ErrorContains(t, decay.LogSigmoidBackward(scalar(1), scalar(1), scalar(1), 0, 0), "tau is 0")
}

func TestSoftplus(t *testing.T) {
	a, err := tensor.FromSlice([]float32{math.Ln2}, 1)
	require.NoError(t, err)
	bias, err := tensor.FromSlice([]float32{-1}, 1)
	require.NoError(t, err)
	gate, err := decay.NewSoftplus(a, bias)
	require.NoError(t, err)

	x := scalar(1)
	require.NoError(t, gate.Apply(x, x, 0))
	require.InEpsilon(t, -2*math.Ln2, x.At(0, 0), 1e-6)
}

// scalar returns a matrix of one element.
func scalar(x float64) *tensor.Tensor[float32] {
	m := tensor.New[float32](1, 1)
	m.Set(float32(x), 0, 0)
	return m
}
