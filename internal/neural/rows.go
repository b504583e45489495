package neural

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// Add sets dst = x + y. dst may be either input.
func Add(set simd.Set, dst, x, y simd.View, workers int) {
	rowwise.Run(set, addKernel(set), dst, x, y, workers)
}

type addKernel simd.Set

func (k addKernel) Rows(dst, x, y simd.Mat, _ *simd.Buffer) { simd.Set(k).Add(dst, x, y) }

// AddRows adds the sum of the rows of x to dst, which is one row.
func AddRows(set simd.Set, dst, x simd.View, workers int) {
	g := rowwise.Gradient[simd.View]{X: x}
	rowwise.BackwardAndSum(set, sumKernel(set), g, 1, workers, func(totals simd.Mat) {
		accumulate(set, dst, totals)
	})
}

// A sumKernel only sums the rows of X.
type sumKernel simd.Set

func (k sumKernel) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, _ *simd.Buffer) {
	simd.Set(k).AddRows(sums, g.X)
}

// accumulate adds a weight's gradient to its destination, unless that is absent.
func accumulate(set simd.Set, dst simd.View, gradient simd.Mat) {
	if !dst.Absent() {
		Add(set, dst, dst, simd.AsView(gradient), 1)
	}
}

// sumsFor returns how many rows of sums a kernel needs for the gradients of its weights: one for
// each, or none if all are absent.
func sumsFor(gradients ...simd.View) int {
	for _, gradient := range gradients {
		if !gradient.Absent() {
			return len(gradients)
		}
	}
	return 0
}

// A spare is scratch that a kernel divides into matrices of one shape.
type spare struct {
	all         simd.Mat
	rows, taken int
}

// spareLike returns room for so many matrices with the shape of m.
func spareLike(m simd.Mat, count int, scratch *simd.Buffer) spare {
	return spare{all: scratch.Mat(count*m.Rows, m.Cols), rows: m.Rows}
}

// next returns one of the matrices.
func (s *spare) next() simd.Mat {
	m := s.all.RowRange(s.taken, s.rows)
	s.taken += s.rows
	return m
}
