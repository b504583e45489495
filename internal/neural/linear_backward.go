package neural

import (
	"sync"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// Both of a Linear's gradients are products like its forward pass, and need the precision Float32.
// Their right factors are packed for each call, which costs one pass over them, and spares a
// second copy of every weight.

// InputGradient sets dx = addend + dy·W. The addend may be absent, or dx itself.
func (l *Linear) InputGradient(dx, addend, dy simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	right := newFactor(l.Out(), l.In())
	defer factors.Put(right)
	repacking{set: l.set, dst: &right.Weights, packed: l.weights}.run((*repacking).transposePanel, workers)
	product{set: l.set, dst: dx, addend: addend, left: dy, right: &right.Weights}.run(workers)
}

// AddWeightGradient sets dWeight += dyᵀ·x, where dWeight is [out,in].
func (l *Linear) AddWeightGradient(dWeight, dy, x simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	right := newFactor(x.Rows, x.Cols)
	defer factors.Put(right)
	repacking{set: l.set, dst: &right.Weights, plain: x}.run((*repacking).copyRows, workers)
	p := product{set: l.set, dst: dWeight, addend: dWeight, left: dy.Transposed(), right: &right.Weights}
	p.run(workers)
}

// AddBiasGradient adds the sum of the rows of dy to dBias, which is one row.
func (l *Linear) AddBiasGradient(dBias, dy simd.View, workers int) {
	g := rowwise.Gradient[simd.View]{X: dy}
	rowwise.BackwardAndSum(l.set, sumKernel(l.set), g, 1, workers, func(totals simd.Mat) {
		accumulate(l.set, dBias, totals)
	})
}

// A sumKernel only sums the rows of X.
type sumKernel simd.Set

func (k sumKernel) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, _ *simd.Buffer) {
	simd.Set(k).AddRows(sums, g.X)
}

// KeepsFloat32 reports whether the Linear holds a float32 weight without rounding it.
func (l *Linear) KeepsFloat32() bool { return l.precision == Float32 && l.weights.KeepsFloat32() }

// Bias returns the bias, which the caller must not change, or nil.
func (l *Linear) Bias() []float32 { return l.bias }

// A factor is the right factor of one product.
type factor struct {
	simd.Weights
	buffer simd.Buffer
}

var factors = sync.Pool{New: func() any { return new(factor) }}

func newFactor(rows, cols int) *factor {
	f := factors.Get().(*factor)
	f.Weights = f.buffer.Weights(rows, cols)
	return f
}

// A repacking fills a factor from one of two sources. A task has as many of the factor's rows as
// a panel has columns, so it reads one run of memory, and writes a square of each panel.
type repacking struct {
	set    simd.Set
	dst    *simd.Weights
	plain  simd.View     // for copyRows
	packed *simd.Weights // for transposePanel
}

var repackings work.Pool[repacking, struct{}]

func (r repacking) run(do func(*repacking, *struct{}, int), workers int) {
	tasks := work.CeilDiv(r.dst.Rows, simd.PanelCols)
	repackings.Run(do, r, tasks, packingWorkers(workers, r.dst.Rows, r.dst.Cols))
}

func (r *repacking) copyRows(_ *struct{}, task int) {
	first := task * simd.PanelCols
	r.setRows(first, r.plain.RowRange(first, min(simd.PanelCols, r.dst.Rows-first)))
}

func (r *repacking) transposePanel(_ *struct{}, task int) {
	first := task * simd.PanelCols
	r.setRows(first, r.packed.Panel(first).Transposed())
}

func (r *repacking) setRows(first int, rows simd.View) {
	for col := 0; col < r.dst.Cols; col += simd.PanelCols {
		panel := r.dst.Panel(col)
		square, _ := panel.Writable(first, rows.Rows)
		part := rows.Columns(col, panel.Cols)
		part.Load(r.set, square, 0)
	}
}
