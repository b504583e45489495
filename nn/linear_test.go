package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

func testLinear[E gla.Element](t *testing.T) {
	sizes := [][3]int{{1, 1, 7}, {3, 129, 33}, {15, 300, 70}, {33, 130, 64}, {200, 270, 45}, {2, 40, 1100}}
	t.Run(tensor.InstructionSet(), func(t *testing.T) {
		for i, size := range sizes {
			rows, in, out := size[0], size[1], size[2]
			weight, x, bias := tensor.Convert[E](normal(1, in, out)).Permute(1, 0), normal(2, rows, in), normal(3, out)
			if i%2 == 0 {
				weight, bias = weight.Contiguous(), nil
			}
			l, err := nn.NewLinear(weight, bias)
			require.NoError(t, err)
			require.Equal(t, []int{out, in}, []int{l.Out(), l.In()})
			got, exact := requireAnyLayout(t, x, out, l.Forward), tensor.Convert[float64](weight).Data()
			requireRows(t, got, func(row, col int) (sum float64) {
				if bias != nil {
					sum = float64(bias.At(col))
				}
				for k, value := range x.Data()[row*in:][:in] {
					sum += float64(value) * exact[col*in+k]
				}
				return sum
			})

			// One row takes another kernel, and must get the bits that it had among many.
			alone := filled(nan, 1, out)
			require.NoError(t, l.Forward(alone, x.Slice(0, rows-1, rows), 0))
			require.Equal(t, got.Slice(0, rows-1, rows).Data(), alone.Data())
		}
	})
}

func TestLinear(t *testing.T) {
	t.Run("float32", testLinear[float32])
	t.Run("bfloat16", testLinear[tensor.BFloat16])
	t.Run("float16", testLinear[tensor.Float16])
}
