package simd_test

import (
	"math"
	"testing"
)

func TestColumnMax(t *testing.T) {
	sweep(t, []int{1, 2, 7}, func(r *rig, rows, cols int) {
		largest, x := r.poisoned(1, cols), r.values(rows, cols)
		r.set.ColumnMax(largest.Row(0), x.Mat)
		largest.expect(func(_, j int) float64 {
			want := math.Inf(-1)
			for i := range rows {
				want = max(want, x.was(i, j))
			}
			return want
		})
	})
}

func TestExpColumns(t *testing.T) {
	sweep(t, []int{1, 2, 7}, func(r *rig, rows, cols int) {
		x, shifts, sums := r.values(rows, cols), r.values(1, cols), r.poisoned(1, cols)
		r.set.ExpColumns(x.Mat, shifts.Row(0), sums.Row(0))
		weight := func(i, j int) float64 { return math.Exp(min(x.was(i, j)-shifts.was(0, j), 0)) }
		x.expect(weight)
		sums.expect(func(_, j int) float64 { return sum(rows, func(i int) float64 { return weight(i, j) }) })
	})
}
