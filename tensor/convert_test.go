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
	infinity := 0x7fff >> fractionBits << fractionBits
	magnitude := func(bits int) float64 {
		exponent, fraction := bits>>fractionBits, bits&(1<<fractionBits-1)
		return math.Ldexp(float64(min(exponent, 1)<<fractionBits+fraction), max(exponent, 1)-0x3fff>>fractionBits-fractionBits)
	}
	for i := range 1 << 16 {
		x, bits, sign := E(i), i&0x7fff, float64(1-i>>15*2)
		switch {
		case bits > infinity:
			require.True(t, math.IsNaN(float64(x.Float32())) && math.IsNaN(float64(narrow(x.Float32()).Float32())), i)
		case bits == infinity:
			require.True(t, math.IsInf(float64(x.Float32()), int(sign)) && narrow(x.Float32()) == x, i)
		default:
			tie := float32(sign * (magnitude(bits) + magnitude(bits+1)) / 2)
			below, above := math.Nextafter32(tie, 0), math.Nextafter32(tie, float32(math.Inf(int(sign))))
			got := [...]E{narrow(x.Float32()), narrow(below), narrow(tie), narrow(above)}
			if want := [...]E{x, x, x + x&1, x + 1}; got != want || float64(x.Float32()) != sign*magnitude(bits) {
				t.Fatalf("%#x is %v, and values from there round to %v, want %v", i, x, got, want)
			}
		}
	}
	// Truncating this NaN would leave an infinity.
	require.True(t, math.IsNaN(float64(narrow(math.Float32frombits(0x7f800001)).Float32())))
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
	require.Equal(t, elements(view), tensor.Convert[float32](tensor.Convert[float64](tensor.Convert[tensor.Float16](view))).Data())

	original := counting(2)
	tensor.Convert[float32](original).Set(9, 0)
	require.Zero(t, original.At(0))
	require.Nil(t, tensor.Convert[float64, float32](nil))
}
