package neural_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/tensor"
)

type linearSize struct{ rows, in, out int }

// linearSizes leave part of a panel, of a slab of weights and of a task in each direction.
var linearSizes = []linearSize{
	{rows: 1, in: 1, out: 7},
	{rows: 3, in: 129, out: 33},
	{rows: 15, in: 300, out: 70},
	{rows: 33, in: 130, out: 64},
	{rows: 200, in: 270, out: 45},
	{rows: 2, in: 40, out: 1100},
	{rows: 300, in: 9, out: 260},
	{rows: 5, in: 530, out: 3},
}

func TestLinearGradients(t *testing.T) {
	for _, size := range linearSizes {
		t.Run(fmt.Sprintf("%+v", size), func(t *testing.T) { testLinearGradients(t, size) })
	}
}

func testLinearGradients(t *testing.T, size linearSize) {
	rows, in, out := size.rows, size.in, size.out
	halves := tensor.Convert[tensor.BFloat16](normal(1, out, in))
	weight, x, dy := tensor.Convert[float32](halves), normal(2, rows, in), normal(3, rows, out)

	// The weight's gradient is added to what is there, for which the weight itself serves.
	dx := exact(rows, in, func(i, j int) float64 {
		return sum(out, func(k int) float64 { return at(dy, i, k) * at(weight, k, j) })
	})
	dWeight := exact(out, in, func(i, j int) float64 {
		return at(weight, i, j) + sum(rows, func(k int) float64 { return at(dy, k, i) * at(x, k, j) })
	})
	dBias := exact(1, out, func(_, j int) float64 {
		return 1 + sum(rows, func(k int) float64 { return at(dy, k, j) })
	})

	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		got := onAnyLayout(t, func(r *trial) {
			l := neural.NewLinear(set, neural.Packing{Format: simd.Float32}, out, in)
			l.SetRows(0, r.input(weight), r.workers)
			dx, dWeight := r.update(x), []neural.WeightRows{{Rows: r.update(weight)}}
			l.Backward(dx, dWeight, r.update(filled(1, 1, out)), r.input(dy), r.input(x), r.workers)
		})
		requireClose(t, got[0], dx)
		requireClose(t, got[1], dWeight)
		requireClose(t, got[2], dBias)

		narrow := neural.NewLinear(set, neural.Packing{Format: simd.BFloat16}, out, in)
		narrow.SetRows(0, view(halves), 0)
		fromNarrow := filled(nan, rows, in)
		narrow.Backward(view(fromNarrow), nil, simd.View{}, view(dy), view(x), 0)
		require.Equal(t, got[0].Data(), fromNarrow.Data())
	})
}
