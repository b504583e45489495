package operand

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/tensor"
)

// viewsOf draws views of a buffer, with any start, shape, slices and order of axes.
func viewsOf(buffer []float32) *rapid.Generator[*tensor.Tensor[float32]] {
	return rapid.Custom(func(t *rapid.T) *tensor.Tensor[float32] {
		shape := rapid.SliceOfN(rapid.IntRange(1, 5), MaxRank, MaxRank).Draw(t, "shape")
		elements := shape[0] * shape[1] * shape[2] * shape[3]
		offset := rapid.IntRange(0, 20).Draw(t, "offset")
		x, err := tensor.FromSlice(buffer[offset:][:elements], shape...)
		require.NoError(t, err)

		for axis, length := range shape {
			start := rapid.IntRange(0, length-1).Draw(t, "start")
			end := rapid.IntRange(start+1, length).Draw(t, "end")
			x = x.Slice(axis, start, end)
		}
		order := rapid.Permutation([]int{0, 1, 2, 3}).Draw(t, "order")
		return x.Permute(order...)
	})
}

func haveValueInCommon(x, y *tensor.Tensor[float32]) bool {
	inY := y.Contiguous().Data()
	isInY := func(value float32) bool { return slices.Contains(inY, value) }
	return slices.ContainsFunc(x.Contiguous().Data(), isInY)
}

func TestOverlapIsExact(t *testing.T) {
	// Each element holds its own index, so two views overlap just when they have a value in common.
	buffer := make([]float32, 700)
	for i := range buffer {
		buffer[i] = float32(i)
	}
	rapid.Check(t, func(t *rapid.T) {
		views := rapid.SliceOfN(viewsOf(buffer), 8, 8).Draw(t, "views")
		for _, x := range views {
			for _, y := range views {
				var a, b Operand
				Bind(&a, "x", x)
				Bind(&b, "y", y)
				require.Equal(t, haveValueInCommon(x, y), a.overlaps(&b))
			}
		}
	})
}
