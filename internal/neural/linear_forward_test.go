package neural_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/ref"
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
			l := packInBands(set, neural.Float32, stored.Format(), stored, bias)
			got := onAnyLayout(t, func(r *trial) { l.Forward(r.output(rows, out), r.input(x), r.workers) })[0]
			requireClose(t, got, want)

			// One row takes another kernel, and must get the bits that it had among many. So must
			// a weight that was widened as it was packed.
			for _, l := range []*neural.Linear{l, packInBands(set, neural.Float32, simd.Float32, stored, bias)} {
				alone := filled(nan, 1, out)
				l.Forward(view(alone), view(x.Slice(0, rows-1, rows)), 0)
				require.Equal(t, got.Slice(0, rows-1, rows).Data(), alone.Data(), "%v, %+v", set, size)
			}
		}
	}
}

// packInBands packs a weight from blocks of rows that straddle the panels.
func packInBands(
	set simd.Set, p neural.Precision, format simd.Format, weight simd.View, bias []float32,
) *neural.Linear {
	const bandRows = 41
	l := neural.NewLinear(set, neural.Packing{Precision: p, Format: format}, weight.Rows, weight.Cols)
	for first := 0; first < weight.Rows; first += bandRows {
		l.SetRows(first, weight.RowRange(first, min(bandRows, weight.Rows-first)), 1)
	}
	l.SetBias(bias)
	return l
}

// A row's bits must depend neither on the layout, nor on the workers, nor on the other rows, nor on
// the bands that the weight came in.
func TestNarrowLinearForward(t *testing.T) {
	// The worst row may have twice the usual error of rounding both factors.
	tolerances := map[neural.Precision]float64{neural.BFloat16: 2 * 2.3e-3, neural.Int8: 2 * 8.6e-3, neural.Int4: 2 * 8e-2}
	for precision, tolerance := range tolerances {
		for _, size := range []linearSize{{rows: 15, in: 601, out: 70}, {rows: 200, in: 45, out: 64}} {
			rows, in, out := size.rows, size.in, size.out
			weight, x, bias := normal(1, out, in), normal(2, rows, in), normal(3, out).Data()
			want := exact(rows, out, func(i, j int) float64 {
				return float64(bias[j]) + sum(in, func(k int) float64 { return at(x, i, k) * at(weight, j, k) })
			})
			for _, set := range testkit.Sets() {
				l := neural.NewLinear(set, neural.Packing{Precision: precision, Format: simd.Float32}, out, in)
				l.SetRows(0, view(weight), 0)
				l.SetBias(bias)
				got := onAnyLayout(t, func(r *trial) { l.Forward(r.output(rows, out), r.input(x), r.workers) })[0]
				diff, err := ref.Compare(got, want, 0)
				require.NoError(t, err)
				require.Less(t, diff.Max(), tolerance)

				l = packInBands(set, precision, simd.Float32, view(weight), bias)
				alone := filled(nan, 1, out)
				l.Forward(view(alone), view(x.Slice(0, rows-1, rows)), 0)
				require.Equal(t, got.Slice(0, rows-1, rows).Data(), alone.Data(), "%v, %+v", set, size)
			}
		}
	}
}

// So many inputs are encoded in two batches. Row i of x is i in its last column, and 0 elsewhere.
func TestLinearForwardInBatches(t *testing.T) {
	if testing.Short() {
		t.Skip("the input takes 17 MB")
	}
	const rows, in = 1030, 4096
	x, weight := tensor.New[float32](rows, in), filled(2, 1, in)
	for i := range rows {
		x.Set(float32(i), i, in-1)
	}
	l := packInBands(simd.Fastest(), neural.Float32, simd.Float32, view(weight), []float32{1})
	got := filled(nan, rows, 1)
	l.Forward(view(got), view(x), 0)
	requireRows(t, got, func(i, _ int) float64 { return float64(2*i + 1) })
}
