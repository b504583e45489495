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

func TestDeviations(t *testing.T) {
	sweep(t, []int{1, 2, 7}, func(r *rig, rows, cols int) {
		w, x, means := r.values(rows, cols), r.values(rows, cols), r.values(1, cols)

		sums, factors := r.values(1, cols), r.values(1, cols)
		r.set.AddDeviations(sums.Row(0), factors.Row(0), w.Mat, x.Mat, means.Row(0))
		sums.expect(func(_, j int) float64 {
			total := sum(rows, func(i int) float64 { return w.was(i, j) * (x.was(i, j) - means.was(0, j)) })
			return sums.was(0, j) + factors.was(0, j)*total
		})

		dst, corrections := r.poisoned(rows, cols), r.values(1, cols)
		r.set.WeighDeviations(dst.Mat, w.Mat, x.Mat, means.Row(0), corrections.Row(0))
		dst.expect(func(i, j int) float64 {
			return w.was(i, j) * (x.was(i, j) - means.was(0, j) - corrections.was(0, j))
		})
	})
}

func TestBlend(t *testing.T) {
	sweep(t, []int{1, 3}, func(r *rig, rows, cols int) {
		sums, lost, x := r.values(rows, cols), r.values(rows, cols), r.values(rows, cols)
		keep, take := r.values(rows, 1), r.values(rows, 1)
		r.set.Blend(sums.Mat, lost.Mat, keep.Mat, take.Mat, x.Mat)
		sums.expect(func(i, j int) float64 {
			return keep.was(i, 0)*(sums.was(i, j)+lost.was(i, j)) + take.was(i, 0)*x.was(i, j)
		})
		lost.expect(func(_, _ int) float64 { return 0 }) // to within the tolerance
	})
}
