package operand

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/tensor"
)

func TestOverlapIsExact(t *testing.T) {
	// Each element holds its own place, so a view's values say what it touches.
	buffer := make([]float32, 700)
	for i := range buffer {
		buffer[i] = float32(i)
	}
	view := rapid.Custom(func(t *rapid.T) *tensor.Tensor[float32] {
		shape := rapid.SliceOfN(rapid.IntRange(1, 5), 4, 4).Draw(t, "shape")
		start := rapid.IntRange(0, 20).Draw(t, "start")
		x, err := tensor.FromSlice(buffer[start:][:shape[0]*shape[1]*shape[2]*shape[3]], shape...)
		require.NoError(t, err)
		for axis, n := range shape {
			lo := rapid.IntRange(0, n-1).Draw(t, "lo")
			x = x.Slice(axis, lo, rapid.IntRange(lo+1, n).Draw(t, "hi"))
		}
		return x.Permute(rapid.Permutation([]int{0, 1, 2, 3}).Draw(t, "axes")...)
	})
	rapid.Check(t, func(t *rapid.T) {
		views := rapid.SliceOfN(view, 8, 8).Draw(t, "views")
		for _, x := range views {
			for _, y := range views {
				var a, b Operand
				Bind(&a, "x", x)
				Bind(&b, "y", y)
				inY := y.Contiguous().Data()
				want := slices.ContainsFunc(x.Contiguous().Data(), func(place float32) bool { return slices.Contains(inY, place) })
				require.Equal(t, want, a.overlaps(&b))
			}
		}
	})
}
