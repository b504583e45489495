package decay_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/tensor"
)

func TestBounded(t *testing.T) {
	const bound = -5
	a, err := tensor.FromSlice([]float32{-200, -1, 0.5, 200}, 4)
	require.NoError(t, err)
	bias, err := tensor.FromSlice([]float32{0, 1, -2, 0.25, 0, 3, 0, -1}, 8)
	require.NoError(t, err)
	gate, err := decay.NewBounded(a, bias, bound)
	require.NoError(t, err)

	inputs := []float64{math.Inf(-1), -30, -1, 0, 0.5, 30, math.Inf(1)}
	gates := tensor.New[float32](len(inputs), bias.Dim(0))
	for i := range gates.Data() {
		gates.Data()[i] = float32(inputs[i/bias.Dim(0)])
	}
	require.NoError(t, gate.Apply(gates, gates, 1))
	require.NoError(t, decay.Validate(gates))
	for row, x := range inputs {
		for col := range bias.Dim(0) {
			logit := math.Exp(float64(a.At(col/2))) * (x + float64(bias.At(col)))
			require.InDelta(t, bound/(1+math.Exp(-logit)), gates.At(row, col), 2e-6, "x = %v in column %d", x, col)
		}
	}

	for _, illegal := range []float64{1, math.NaN(), math.Inf(-1)} {
		_, err := decay.NewBounded(a, bias, illegal)
		require.ErrorIs(t, err, decay.ErrGate)
	}
	_, err = decay.NewBounded(bias, a, bound)
	require.ErrorContains(t, err, "wrong shape")
	require.ErrorContains(t, new(decay.Bounded).Apply(gates, gates, 1), "want one from NewBounded")
}
