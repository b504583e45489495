package neural

import (
	"math"
	"sync"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// Both of a Linear's gradients are products like its forward pass. Their right factors are packed
// for each call, which costs one pass over them, and spares a second copy of every weight.

// InputGradient sets dx = addend + dy·W. The addend may be absent, or dx itself.
func (l *Linear) InputGradient(dx, addend, dy simd.View, workers int) {
	if dy.Rows == 0 {
		return
	}
	right := newFactor(l.Out(), l.In())
	defer factors.Put(right)
	repacking{set: l.set, dst: &right.Weights, packed: l.weights}.run((*repacking).transposePanel, workers)
	product{set: l.set, dst: dx, addend: addend, left: dy, right: &right.Weights}.runBalanced(workers)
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
	p.runBalanced(workers)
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
func (l *Linear) KeepsFloat32() bool {
	panel := l.weights.Panel(0)
	return panel.Format() == simd.Float32
}

// Bias returns the bias, which the caller must not change, or nil.
func (l *Linear) Bias() []float32 { return l.bias }

// SetWeight packs a whole weight of shape [out,in] on the workers, as [Linear.SetRows] does.
func (l *Linear) SetWeight(weight simd.View, workers int) {
	tasks := work.CeilDiv(weight.Rows, simd.PanelCols)
	workers = packingWorkers(workers, weight.Rows, weight.Cols)
	weightUpdates.Run((*weightUpdate).do, weightUpdate{Linear: l, weight: weight}, tasks, workers)
}

type weightUpdate struct {
	*Linear
	weight simd.View
}

var weightUpdates work.Pool[weightUpdate, struct{}]

func (u *weightUpdate) do(_ *struct{}, task int) {
	first := task * simd.PanelCols
	u.SetRows(first, u.weight.RowRange(first, min(simd.PanelCols, u.weight.Rows-first)))
}

func packingWorkers(asked, rows, cols int) int {
	const floatsPerWorker = 1 << 15
	return work.Workers(asked, float64(rows)*float64(cols)/floatsPerWorker)
}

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

// runBalanced is like run, and searches for the size of task that should finish soonest. A weight's
// gradient has few rows and columns for its work. Small tasks would spend their time loading the
// factors, and large ones would leave workers idle in the last round.
func (p product) runBalanced(workers int) {
	const (
		productsPerWorker = 1 << 22
		rowStep           = 24 // whole register tiles, on every instruction set

		// These costs are in multiply-adds. The left factor is copied or transposed before it
		// is used, while most of the wait for the right one is hidden behind arithmetic.
		leftElementCost, rightElementCost = 32, 8
	)
	rows, cols := p.left.Rows, p.right.Cols
	workers = work.Workers(workers, float64(rows)*float64(p.right.Rows)*float64(cols)/productsPerWorker)

	best := blockedProduct{product: p}
	bestTasks, bestCost := 0, math.Inf(1)
	for taskRows := maxTaskRows; taskRows > 0; taskRows -= rowStep {
		for taskCols := maxTaskPanels * simd.PanelCols; taskCols > 0; taskCols -= simd.PanelCols {
			tasks := work.CeilDiv(rows, taskRows) * work.CeilDiv(cols, taskCols)
			taskCost := (min(taskRows, rows) + rightElementCost) * (min(taskCols, cols) + leftElementCost)

			// Workers drift apart, so the last is about half a task behind the rest.
			rounds := float64(work.CeilDiv(tasks, workers)) + 0.5*(1-1/float64(workers))
			if cost := rounds * float64(taskCost); cost < bestCost {
				best.taskRows, best.taskCols = taskRows, taskCols
				bestTasks, bestCost = tasks, cost
			}
		}
	}
	products.Run((*blockedProduct).do, best, bestTasks, workers)
}
