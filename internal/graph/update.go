package graph

import (
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// This file has LoRA, which adds scale·B·A to the weight of a projection. The update is multiplied by itself, in
// float32, since rounding the sum to a few bits would erase it.

// An Adapter has low-rank updates for some of a model's projections.
type Adapter interface {
	// Update returns a target's update, or nil if it has none.
	Update(t Target) (*LowRank, error)
}

// A Target is a weight that an [Adapter] may update.
type Target struct {
	Name       string // without ".weight"
	Rows, Cols int

	// Experts is 0, or how many such weights the reference keeps in one tensor.
	Experts int

	// IsLarge is false for the experts, and for the few rows that make gates or a router's scores.
	IsLarge bool

	// ColumnOrder is that of the target's [Stack]. The columns of A must be in the same order.
	ColumnOrder []int
}

// A LowRank is the update of a [Target]. A is [rank,Cols] and B is [Rows,rank]. With experts, each has the rows
// of one expert after those of another.
type LowRank struct {
	A, B  *Param
	Scale float32
}

// An update adds to the outputs of a projection from some column on.
type update struct {
	down, up *Projection // by A and by B
	first    int
	scale    float32
}

// adapt gives a projection the updates of its stack's parts.
func (l Loader) adapt(w *Projection, s Stack) {
	if s.Modules != nil {
		s.Parts = s.Modules
	}
	for part, partStart := range s.parts() {
		isLarge := partStart < s.Rows()-s.ExactRows
		target := Target{Name: part.name, Rows: part.rows(), Cols: s.Cols, IsLarge: isLarge, ColumnOrder: s.ColumnOrder}
		if factors := l.lowRank(target); factors != nil {
			l.attach(w, l.newUpdate(factors, 0, part, partStart))
		}
	}
}

// AdaptExperts gives the same projection of each expert its share of an update to the tensor of some name, in
// which the reference keeps them all. It does not matter how the checkpoint has them.
func (l Loader) AdaptExperts(name string, projections []*Projection) {
	if l.err != nil {
		return
	}
	rows, cols := projections[0].outputs, projections[0].inputs
	factors := l.lowRank(Target{Name: name, Rows: rows, Cols: cols, Experts: len(projections)})
	if factors == nil {
		return
	}
	for expert, w := range projections {
		l.attach(w, l.newUpdate(factors, expert, Whole(name, rows), 0))
	}
}

// lowRank asks the adapter for a target's update, and takes note of it.
func (l Loader) lowRank(t Target) (factors *LowRank) {
	if l.options.Adapter == nil || l.err != nil {
		return nil
	}
	t.Name = l.prefix + t.Name
	factors, l.err = l.options.Adapter.Update(t)
	if factors == nil || l.err != nil {
		return nil
	}
	if l.options.TrainsAdapter {
		l.inventory.Params = append(l.inventory.Params, factors.A, factors.B)
	}

	// A row of B·A is no longer than that row of B, times the longest row of A and the root of the rank.
	longestRow := func(p *Param) float64 {
		norm, _ := neural.Gauge(l.options.Kernels, simd.AsView(p.matrix(p.Value)))
		return max(norm, 1) // Either factor alone could overflow too.
	}
	gain := longestRow(factors.A) * longestRow(factors.B) * math.Sqrt(float64(factors.rank()))
	gain *= math.Abs(float64(factors.Scale))
	l.summary.largestUpdate = max(l.summary.largestUpdate, gain)
	return factors
}

func (f *LowRank) rank() int { return f.B.Shape[1] }

// newUpdate returns an expert's update, or with expert 0 the only one, for a part that starts at a row of its stack.
func (l Loader) newUpdate(f *LowRank, expert int, part Part, partStart int) update {
	down := &Projection{inputs: f.A.Shape[1], outputs: f.rank()}
	down.weight = stackedParams{{run: run{from: expert * f.rank(), rows: f.rank()}, param: f.A}}
	up := &Projection{inputs: f.rank(), outputs: part.rows()}
	for r := range part.runs(0, part.rows()) {
		r.from += expert * part.rows()
		up.weight = append(up.weight, paramRun{run: r, param: f.B})
	}
	return update{down: down, up: up, first: partStart, scale: f.Scale}
}

// attach adds an update to a projection. If that has weights which are trained, it goes into those.
func (l Loader) attach(w *Projection, u update) {
	if l.options.Trainable {
		u.mergeInto(l.options.Kernels, w.weight)
		return
	}
	l.packFactor(u.down)
	l.packFactor(u.up)
	w.updates = append(w.updates, u)
	l.adapted[w] = w.updates
}

// packFactor packs a factor's param, for good unless it is trained.
func (l Loader) packFactor(w *Projection) {
	packing := neural.Packing{Format: simd.Float32}
	linear := neural.NewLinear(l.options.Kernels, packing, w.outputs, w.inputs)
	w.pieces = []projectionPiece{{Linear: linear, Packing: packing, rows: w.outputs}}
	w.isStale = true
	if l.options.TrainsAdapter {
		l.inventory.derivations = append(l.inventory.derivations, func() { w.isStale = true })
		return
	}
	w.refresh(l.options.Workers)
	w.weight = nil
}

// mergeInto adds the update to the params that have the rows of its projection.
func (u update) mergeInto(set simd.Set, weight stackedParams) {
	a := u.down.weight[0].value()
	b := rowsOf(u.up.weight.gather(set), a.Rows)
	set.Scale(b, b, u.scale)
	m := simd.Multiplier{Kernels: set}
	for _, r := range weight {
		start, end := max(r.to, u.first), min(r.to+r.rows, u.first+b.Rows)
		if start < end {
			m.AddMul(r.value().RowRange(start-r.to, end-start), b.RowRange(start-u.first, end-start), a)
		}
	}
}

// addUpdate adds an update's outputs to those of its projection, y. It returns what B has multiplied.
func (p *Pass) addUpdate(u update, y, x Value) (narrow simd.Mat) {
	workers := p.options.Workers
	narrow = p.newFor(x, u.down.outputs).Mat
	u.down.Multiply(simd.AsView(narrow), x.view(), workers)
	p.options.Kernels.Scale(narrow, narrow, u.scale)
	u.up.refresh(workers)
	u.up.pieces[0].AddProduct(y.view().Columns(u.first, u.up.outputs), simd.AsView(narrow), workers)
	return narrow
}

// updateBackward adds to dx unless it is absent, and to the gradients of the update's factors. It overwrites narrow.
func (p *Pass) updateBackward(u update, dx, dy, x simd.View, narrow simd.Mat) {
	workers := p.options.Workers
	dy = dy.Columns(u.first, u.up.outputs)
	p.addWeightGradient(u.up, dy, simd.AsView(narrow))

	dNarrow := simd.AsView(narrow)
	u.up.pieces[0].InputGradient(dNarrow, simd.View{}, dy, workers)
	p.options.Kernels.Scale(narrow, narrow, u.scale)
	p.addWeightGradient(u.down, dNarrow, x)
	u.down.pieces[0].InputGradient(dx, dx, dNarrow, workers)
}
