package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tensor"
)

type half interface {
	tensor.BFloat16 | tensor.Float16
	Float32() float32
}

// testEveryValue holds a 16-bit type to the definition of its fields.
func testEveryValue[E half](t *testing.T, narrow func(float32) E, fractionBits int) {
	const signBit = 1 << 15
	infinity := (signBit - 1) >> fractionBits << fractionBits // every bit of the exponent is set
	exponentBias := infinity >> fractionBits / 2
	magnitude := func(bits int) float64 {
		exponent, fraction := bits>>fractionBits, bits%(1<<fractionBits)
		if subnormal := exponent == 0; subnormal {
			return math.Ldexp(float64(fraction), 1-exponentBias-fractionBits)
		}
		return math.Ldexp(float64(1<<fractionBits+fraction), exponent-exponentBias-fractionBits)
	}
	isNaN := func(x E) bool { return math.IsNaN(float64(x.Float32())) }

	for i := range 2 * signBit {
		x, bits := E(i), i%signBit
		sign := 1.0
		if i >= signBit {
			sign = -1
		}
		switch {
		case bits > infinity:
			require.True(t, isNaN(x) && isNaN(narrow(x.Float32())), i)
		case bits == infinity:
			require.True(t, math.IsInf(float64(x.Float32()), int(sign)) && narrow(x.Float32()) == x, i)
		default:
			// The tie lies halfway to the next value, away from zero, and goes to the even one.
			tie := float32(sign * (magnitude(bits) + magnitude(bits+1)) / 2)
			below := math.Nextafter32(tie, 0)
			above := math.Nextafter32(tie, float32(math.Inf(int(sign))))
			got := [...]E{narrow(x.Float32()), narrow(below), narrow(tie), narrow(above)}
			want := [...]E{x, x, x + x%2, x + 1}
			if got != want || float64(x.Float32()) != sign*magnitude(bits) {
				t.Fatalf("%#x is %v, and values from there round to %v, want %v", i, x, got, want)
			}
		}
	}

	// Truncating this NaN would leave an infinity.
	require.True(t, isNaN(narrow(math.Float32frombits(0x7f800001))))
}

func TestEveryBFloat16(t *testing.T) { testEveryValue(t, tensor.NewBFloat16, 7) }
func TestEveryFloat16(t *testing.T)  { testEveryValue(t, tensor.NewFloat16, 10) }

func TestConvertRoundsOnce(t *testing.T) {
	// Through the nearest float32 these would become ties, and round the other way.
	wide, err := tensor.FromSlice([]float64{1 + 0x1p-8 + 0x1p-40, 1 + 3*0x1p-11 - 0x1p-40, 1e300}, 3)
	require.NoError(t, err)
	require.Equal(t, float32(1+0x1p-7), tensor.Convert[tensor.BFloat16](wide).At(0).Float32())
	require.Equal(t, float32(1+0x1p-10), tensor.Convert[tensor.Float16](wide).At(1).Float32())
	require.Equal(t, float32(math.Inf(1)), tensor.Convert[tensor.BFloat16](wide).At(2).Float32())
	require.Equal(t, float32(1+0x1p-8), tensor.Convert[float32](wide).At(0))
}

func TestConvertCopies(t *testing.T) {
	view := counting(40, 50).Permute(1, 0)
	halves := tensor.Convert[tensor.Float16](view)
	wide := tensor.Convert[float64](halves)
	require.Equal(t, elements(view), tensor.Convert[float32](wide).Data())

	original := counting(2)
	tensor.Convert[float32](original).Set(9, 0)
	require.Zero(t, original.At(0))
	require.Nil(t, tensor.Convert[float64, float32](nil))
}
