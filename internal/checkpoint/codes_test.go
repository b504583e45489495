package checkpoint

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
	"github.com/linattn/linattn/internal/simd"
)

func init() {
	gguf.Register(func(t gguf.Scope) {
		t.Put("packed", t.Take("Q5_K"))
		t.Put("plain", t.Take("Q5_K.want"))
		t.Skip("")
	}, "types")
}

func TestCodesAndFloatsAreTheSameWeights(t *testing.T) {
	tensors, err := Load("gguf/testdata/types.gguf", (*Source).Tensors)
	require.NoError(t, err)
	shape := []int{2, 256}
	newMatrix := func() simd.Mat { return simd.RowOf(make([]float32, 512)).Split(0, 256) }
	floatsOf := func(w *Weights, name string) simd.Mat {
		floats := newMatrix()
		require.NoError(t, w.Read(name, shape, func(first int, band simd.View) error {
			band.Load(simd.Fastest(), floats.RowRange(first, band.Rows), 0)
			return nil
		}))
		return floats
	}
	widened, packed := tensors.Weights(""), tensors.Weights("")
	want := floatsOf(tensors.Weights(""), "plain")
	require.Equal(t, want, floatsOf(widened, "packed"))

	decoded := newMatrix()
	decode := func(first int, band *simd.Codes) error {
		require.Equal(t, packed.Coding("packed"), band.Coding)
		band.Decode(decoded.RowRange(first, band.Outputs))
		return nil
	}
	require.NoError(t, packed.ReadCodes("packed", shape, decode))
	require.Equal(t, want, decoded)
	require.Equal(t, widened.Identity(""), packed.Identity(""))

	require.Zero(t, packed.Coding("plain"))
	require.ErrorContains(t, packed.ReadCodes("plain", shape, decode), "plain is not quantised")
}
