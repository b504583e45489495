package neural_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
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

// The first size has more outputs than are unpacked at once.
func TestInputGradientUsesThePackedWeight(t *testing.T) {
	packings := []neural.Packing{
		{Format: simd.Float16},
		{Precision: neural.BFloat16},
		{Precision: neural.Int8},
		{Precision: neural.Int4},
		{Precision: neural.Int4, IsSensitive: true},
	}
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, size := range []linearSize{{rows: 2, in: 2100, out: 530}, {rows: 13, in: 75, out: 45}} {
			// Looking up a row is slow, so only a few outputs have a gradient.
			outputs := []int{0, 33, size.out - 1}
			weight, dy := normal(1, size.out, size.in), filled(0, size.rows, size.out)
			for i := range size.rows {
				for _, k := range outputs {
					dy.Set(float32(i+k+1), i, k)
				}
			}
			for _, packing := range packings {
				packing.Balance = random.Fill(rand.New(rand.NewPCG(1, 1)), random.Uniform(0.2, 5), size.in).Data()
				l := neural.NewLinear(set, packing, size.out, size.in)
				l.SetRows(0, view(weight), 0)
				rows := make([][]float32, len(outputs))
				for n, k := range outputs {
					rows[n] = make([]float32, size.in)
					l.Row(rows[n], k)
				}
				dx := filled(1, size.rows, size.in)
				l.InputGradient(view(dx), view(dx), view(dy), 0)
				requireClose(t, dx, exact(size.rows, size.in, func(i, j int) float64 {
					return 1 + sum(len(outputs), func(n int) float64 { return at(dy, i, outputs[n]) * float64(rows[n][j]) })
				}))
			}
		}
	})
}
