package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// everyMagnitude runs evenly in the exponent on both sides of 0, and closely where exp underflows.
func everyMagnitude(t *testing.T) *floats {
	x := []float32{0, float32(math.Inf(1)), float32(math.Inf(-1)), nan}
	for size := 1e-37; size < 3e38; size *= 1.03 {
		x = append(x, float32(size), float32(-size))
	}
	for value := float32(-110); value < 0; value += 0.01 {
		x = append(x, value)
	}
	return from(t, x, 1, len(x))
}

func requireElements(t *testing.T, x, got *floats, f func(float64) float64) {
	t.Helper()
	for i, value := range x.Data() {
		want, got := f(float64(value)), float64(got.Data()[i])
		if !(math.Abs(got-want) <= 5e-7*math.Abs(want)+0x1p-126 || got == float64(float32(want)) || math.IsNaN(got) && math.IsNaN(want)) || math.IsInf(want, 0) && got != want {
			t.Fatalf("got %v for %v, want %v", got, value, want)
		}
	}
}

func softplus(x float64) float64 {
	if x > 40 {
		return x
	}
	return math.Log1p(math.Exp(x))
}

func TestActivations(t *testing.T) {
	t.Run(tensor.InstructionSet(), func(t *testing.T) {
		for _, c := range []struct {
			apply func(dst, x *floats, workers int) error
			exact func(float64) float64
		}{{nn.Sigmoid, sigmoid}, {nn.SiLU, silu}, {nn.Softplus, softplus}} {
			x, inPlace := everyMagnitude(t), everyMagnitude(t)
			require.NoError(t, c.apply(inPlace, inPlace, 0))
			requireElements(t, x, inPlace, c.exact)
			for _, x := range []*floats{normal(1, 3, 1), normal(1, 1900, 37), normal(1, 1, 70000)} {
				requireElements(t, x, requireAnyLayout(t, x, x.Dim(1), c.apply), c.exact)
			}
		}
	})
}

func TestSoftplusGate(t *testing.T) {
	t.Run(tensor.InstructionSet(), func(t *testing.T) {
		a, bias, x := normal(1, 3), normal(2, 21), normal(3, 50, 21)
		gate, err := decay.NewSoftplus(a, bias)
		require.NoError(t, err)
		requireRows(t, requireAnyLayout(t, x, 21, gate.Apply), func(row, col int) float64 {
			return -math.Exp(float64(a.At(col/7))) * softplus(float64(x.At(row, col))+float64(bias.At(col)))
		})

		for _, logRate := range []float32{-120, -3, 0, 100} {
			x := everyMagnitude(t)
			gate, err := decay.NewSoftplus(filled(logRate, 1), filled(0, x.Dim(1)))
			require.NoError(t, err)
			got := filled(nan, x.Shape()...)
			require.NoError(t, gate.Apply(got, x, 0))
			requireElements(t, x, got, func(x float64) float64 { return -math.Exp(float64(logRate)) * softplus(x) })
		}
	})
}
