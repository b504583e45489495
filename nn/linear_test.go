package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

func TestLinear(t *testing.T) {
	t.Run("float32", testLinear[float32])
	t.Run("bfloat16", testLinear[tensor.BFloat16])
	t.Run("float16", testLinear[tensor.Float16])
}

func testLinear[E gla.Element](t *testing.T) {
	weight := tensor.Convert[E](from(t, []float32{1, 2, 3, 4, 5, 6}, 2, 3)).Permute(1, 0)
	l := must(nn.NewLinear(weight, from(t, []float32{100, 200, 300}, 3)))
	require.Equal(t, 2, l.In())
	require.Equal(t, 3, l.Out())

	y := filled(nan, 1, 3)
	require.NoError(t, l.Forward(y, row(t, 10, 1), 0))
	require.Equal(t, []float32{114, 225, 336}, y.Data())
}
