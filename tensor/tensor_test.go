package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/linattn/linattn/tensor"
)

// counting returns a tensor of 0, 1, 2, ….
func counting(shape ...int) *tensor.Tensor[float32] {
	t := tensor.New[float32](shape...)
	for i := range t.Data() {
		t.Data()[i] = float32(i)
	}
	return t
}

// elements reads a tensor in row-major order through At alone.
func elements(t *tensor.Tensor[float32], index ...int) []float32 {
	if len(index) == t.Rank() {
		return []float32{t.At(index...)}
	}
	all := []float32{}
	for i := range t.Dim(len(index)) {
		all = append(all, elements(t, append(index, i)...)...)
	}
	return all
}

func TestFromSlice(t *testing.T) {
	data := make([]float32, 6)
	m, err := tensor.FromSlice(data, 2, 3)
	require.NoError(t, err)
	m.Set(7, 1, 0)
	m.Shape()[0] = 99
	require.Equal(t, []float32{0, 0, 0, 7, 0, 0}, data)
	require.Equal(t, []int{2, 3}, m.Shape())

	for message, shape := range map[string][]int{
		"got 6 elements, want 8": {2, 4},
		"negative dimension":     {-2, -3},
		"overflows int":          {math.MaxInt/2 + 2, 2, 3},
		"size of shape":          {0, math.MaxInt, 2},
	} {
		_, err := tensor.FromSlice(data, shape...)
		require.ErrorContains(t, err, message)
	}
}

func TestMisusePanics(t *testing.T) {
	m := counting(2, 3)
	for name, misuse := range map[string]func(){
		"negative size":    func() { tensor.New[float32](-1) },
		"index past a row": func() { m.At(0, 3) },
		"too few indices":  func() { m.Set(0, 1) },
		"slice past end":   func() { m.Slice(1, 0, 4) },
		"backwards slice":  func() { m.Slice(1, 2, 1) },
		"repeated axis":    func() { m.Permute(0, 0) },
		"data of a view":   func() { m.Permute(1, 0).Data() },
	} {
		require.Panics(t, misuse, name)
	}
}

func TestViewsShareMemory(t *testing.T) {
	base := counting(2, 3, 4)
	view := base.Slice(2, 1, 3).Permute(2, 0, 1)
	require.Equal(t, []int{2, 2, 3}, view.Shape())
	require.Equal(t, []float32{1, 5, 9, 13, 17, 21, 2, 6, 10, 14, 18, 22}, elements(view))
	view.Set(-1, 1, 0, 2)
	require.Equal(t, float32(-1), base.At(0, 2, 2))
	require.Same(t, base, base.Contiguous())
}

func TestAnyViewKeepsItsElements(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		view := counting(rapid.SliceOfN(rapid.IntRange(1, 6), 3, 3).Draw(t, "shape")...)
		view = view.Permute(rapid.Permutation([]int{0, 1, 2}).Draw(t, "axes")...)
		axis := rapid.IntRange(0, 2).Draw(t, "axis")
		lo := rapid.IntRange(0, view.Dim(axis)).Draw(t, "lo")
		view = view.Slice(axis, lo, rapid.IntRange(lo, view.Dim(axis)).Draw(t, "hi"))
		want := elements(view)
		require.Equal(t, want, append([]float32{}, view.Contiguous().Data()...))

		// Reshape keeps the elements, or refuses. It may refuse only a view that is not contiguous.
		for _, shape := range [][]int{
			{len(want)},
			{view.Dim(0), view.Dim(1) * view.Dim(2)},
			{view.Dim(2), 1, view.Dim(1), view.Dim(0)},
		} {
			reshaped, err := view.Reshape(shape...)
			if err == nil {
				require.Equal(t, want, elements(reshaped))
			} else {
				require.NotSame(t, view, view.Contiguous(), err)
			}
		}
	})
}

func TestReshape(t *testing.T) {
	base := counting(2, 12)
	heads, err := base.Slice(1, 4, 8).Reshape(2, 2, 2)
	require.NoError(t, err)
	heads.Set(-1, 1, 1, 0)
	require.Equal(t, float32(-1), base.At(1, 6))

	_, err = heads.Reshape(8)
	require.ErrorContains(t, err, "without a copy")
	_, err = heads.Reshape(3, 3)
	require.ErrorContains(t, err, "sizes differ")
}

func TestString(t *testing.T) {
	require.Equal(t, "[2 2]: [[0 2] [1 3]]", counting(2, 2).Permute(1, 0).String())
	require.Equal(t, "[20]: [0 1 2 … 17 18 19]", tensor.Convert[tensor.BFloat16](counting(20)).String())
	require.Equal(t, "[2]: [0 1]", tensor.Convert[tensor.Float16](counting(2)).String())
	require.Equal(t, "[0 3]: []", counting(0, 3).String())
}
