package neural_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

func TestLinearForward(t *testing.T) {
	t.Run("float32", testLinearForward[float32])
	t.Run("bfloat16", testLinearForward[tensor.BFloat16])
	t.Run("float16", testLinearForward[tensor.Float16])
}

func testLinearForward[E tensor.Float](t *testing.T) {
	for n, size := range linearSizes {
		rows, in, out := size.rows, size.in, size.out
		weight, x := tensor.Convert[E](normal(1, in, out)).Permute(1, 0), normal(2, rows, in)
		bias := normal(3, out).Data()
		if n%2 == 0 {
			weight, bias = weight.Contiguous(), nil
		}
		wide := tensor.Convert[float32](weight)
		want := exact(rows, out, func(i, j int) float64 {
			total := sum(in, func(k int) float64 { return at(x, i, k) * at(wide, j, k) })
			if bias != nil {
				total += float64(bias[j])
			}
			return total
		})

		for _, set := range testkit.Sets() {
			stored := view(weight)
			l := packInBlocks(set, stored.Format(), stored, bias)
			got := onAnyLayout(t, func(r *trial) { l.Forward(r.output(rows, out), r.input(x), r.workers) })[0]
			requireClose(t, got, want)

			// One row takes another kernel, and must get the bits that it had among many. So must
			// a weight that was widened as it was packed.
			for _, l := range []*neural.Linear{l, packInBlocks(set, simd.Float32, stored, bias)} {
				alone := filled(nan, 1, out)
				l.Forward(view(alone), view(x.Slice(0, rows-1, rows)), 0)
				require.Equal(t, got.Slice(0, rows-1, rows).Data(), alone.Data(), "%v, %+v", set, size)
			}
		}
	}
}

// packInBlocks packs a weight from blocks of rows that straddle the panels.
func packInBlocks(set simd.Set, format simd.Format, weight simd.View, bias []float32) *neural.Linear {
	const blockRows = 41
	l := neural.NewLinear(set, format, weight.Rows, weight.Cols)
	for first := 0; first < weight.Rows; first += blockRows {
		l.SetRows(first, weight.RowRange(first, min(blockRows, weight.Rows-first)))
	}
	l.SetBias(bias)
	return l
}
