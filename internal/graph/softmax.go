package graph

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// Softmax returns the softmax of each row of x.
func (p *Pass) Softmax(x Value) Value { return p.byRows(softmax(p.options.Kernels), x, Value{}) }

type softmax simd.Set

func (k softmax) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	for i := range x.Rows {
		row, largest := dst.Row(i), slices.Max(x.Row(i))
		for j, element := range x.Row(i) {
			row[j] = element - largest
		}
		simd.Set(k).Exp(row, row)
		var total float64
		for _, term := range row {
			total += float64(term)
		}
		simd.Set(k).Scale(simd.RowOf(row), simd.RowOf(row), float32(1/total))
	}
}

// BackwardRows sets dx = y·(dy - Σ y·dy).
func (k softmax) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	k.Rows(g.DX, g.X, simd.Mat{}, nil)
	for i := range g.X.Rows {
		y, dy := g.DX.Row(i), g.DY.Row(i)
		var mean float64
		for j := range y {
			mean += float64(y[j]) * float64(dy[j])
		}
		for j := range y {
			y[j] *= float32(float64(dy[j]) - mean)
		}
	}
}
