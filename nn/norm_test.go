package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

func TestRMSNorm(t *testing.T) {
	const rows, groups, group, epsilon = 70, 3, 21, 0.01
	x, z := normal(1, rows, groups*group), normal(2, rows, groups*group)
	one := func(float64) float64 { return 1 }
	t.Run(tensor.InstructionSet(), func(t *testing.T) {
		for gate, activations := range map[nn.Gate][2]func(float64) float64{
			nn.NoGate: {one, one}, nn.SiLUBefore: {silu, one}, nn.SiLUAfter: {one, silu}, nn.SigmoidBefore: {sigmoid, one}, nn.SigmoidAfter: {one, sigmoid},
		} {
			weight := normal(3, []int{group, groups * group}[gate%2])
			norm, err := nn.NewRMSNorm(weight, groups*group, groups, epsilon, gate)
			require.NoError(t, err)
			second := tensor.Convert[float32](z)
			if gate == nn.NoGate {
				second = nil
			}
			got := requireAnyLayout(t, x, groups*group, func(dst, x *floats, workers int) error { return norm.Forward(dst, x, second, workers) })
			requireRows(t, got, func(row, col int) float64 {
				gated := func(c int) float64 { return float64(x.At(row, c)) * activations[0](float64(z.At(row, c))) }
				var squares float64
				for c := range group {
					squares += math.Pow(gated(col/group*group+c), 2)
				}
				return float64(weight.At(col%weight.Dim(0))) * gated(col) / math.Sqrt(squares/group+epsilon) * activations[1](float64(z.At(row, col)))
			})
			if second != nil {
				require.NoError(t, norm.Forward(second, x, second, 1))
				require.Equal(t, got, second)
			}
		}
	})
}

func TestGatedNormKeepsToItsGroups(t *testing.T) {
	norm, err := nn.NewRMSNorm(filled(1, 4), 4, 2, 1e-5, nn.SiLUBefore)
	require.NoError(t, err)
	x := from(t, []float32{1, 1, 10, 10}, 1, 4)
	require.NoError(t, norm.Forward(x, x, filled(1, 1, 4), 0))
	require.InDelta(t, 0.9999906, x.At(0, 0), 3e-7)
}

func TestNormAtAnyMagnitude(t *testing.T) {
	norm, err := nn.NewRMSNorm(filled(1, 2), 8, 4, 0, nn.NoGate)
	require.NoError(t, err)
	x := from(t, []float32{1e30, -1e30, 1e-30, 1e-30, 0, 0, 3, 3}, 1, 8)
	require.NoError(t, norm.Forward(x, x, nil, 0))
	require.InDeltaSlice(t, []float32{1, -1, 1, 1, 0, 0, 1, 1}, x.Data(), 3e-7)
}
