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
	first int
	scale float32

	// These have the rows of A and B, unless the update is only served.
	a paramRun
	b stackedParams

	// These are derived from those: Aᵀ, Bᵀ, and for a backward pass B in the order of the outputs.
	down, up, back simd.Mat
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
			l.attach(w, newUpdate(factors, 0, part, partStart))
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
		l.attach(w, newUpdate(factors, expert, Whole(name, rows), 0))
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
func newUpdate(f *LowRank, expert int, part Part, partStart int) *update {
	u := &update{first: partStart, scale: f.Scale}
	u.a = paramRun{run: run{from: expert * f.rank(), rows: f.rank()}, param: f.A}
	for r := range part.runs(0, part.rows()) {
		r.from += expert * part.rows()
		u.b = append(u.b, paramRun{run: r, param: f.B})
	}
	u.back = rowsOf(make([]float32, part.rows()*f.rank()), f.rank())
	u.up = rowsOf(make([]float32, f.rank()*part.rows()), part.rows())
	u.down = rowsOf(make([]float32, f.A.Shape[1]*f.rank()), f.rank())
	return u
}

// derive brings the update up to date with its params.
func (u *update) derive(set simd.Set) {
	for _, r := range u.b {
		set.Copy(u.back.RowRange(r.to, r.rows), r.value())
	}
	set.Transpose(u.up, u.back)
	set.Transpose(u.down, u.a.value())
}

// attach adds an update to a projection. If that has weights which are trained, it goes into those.
func (l Loader) attach(w *Projection, u *update) {
	set := l.options.Kernels
	u.derive(set)
	switch {
	case l.options.Trainable:
		u.mergeInto(set, w.weight)
		return
	case l.options.TrainsAdapter:
		l.inventory.derivations = append(l.inventory.derivations, func() { u.derive(set) })
	default:
		u = &update{first: u.first, scale: u.scale, down: u.down, up: u.up} // The rest can be collected.
	}
	w.updates = append(w.updates, u)
	l.adapted[w] = w.updates
}

// mergeInto adds the update to the params that have the rows of its projection, and spoils it.
func (u *update) mergeInto(set simd.Set, weight stackedParams) {
	set.Scale(u.back, u.back, u.scale)
	m := simd.Multiplier{Kernels: set}
	for _, r := range weight {
		start, end := max(r.to, u.first), min(r.to+r.rows, u.first+u.back.Rows)
		if start < end {
			m.AddMul(r.value().RowRange(start-r.to, end-start), u.back.RowRange(start-u.first, end-start), u.a.value())
		}
	}
}

// addUpdate adds an update's outputs to those of its projection, y. It returns what B has multiplied.
func (p *Pass) addUpdate(u *update, y, x Value) (narrow simd.Mat) {
	narrow = p.newFor(x, u.down.Cols).Mat
	neural.ThinProduct{
		Set: p.options.Kernels,
		Dst: y.Mat.Columns(u.first, u.up.Cols), Narrow: narrow, X: x.Mat,
		Down: u.down, Up: u.up, Scale: u.scale,
	}.Run(p.options.Workers)
	return narrow
}

// updateBackward adds to dx unless it is the zero Value, and to the gradients of the update's factors. It is given
// the result of addUpdate, which it overwrites.
func (p *Pass) updateBackward(u *update, dx, dy, x Value, narrow simd.Mat) {
	set, workers := p.options.Kernels, p.options.Workers
	dOutputs := dy.Mat.Columns(u.first, u.up.Cols)
	for _, r := range u.b {
		if r.param.isTrained() {
			neural.AddOuterProducts(set, r.gradient(), dOutputs.Columns(r.to, r.rows), narrow, workers)
		}
	}

	dNarrow := narrow
	neural.ThinProduct{
		Set: set,
		Dst: dx.Mat, Narrow: dNarrow, X: dOutputs,
		Down: u.back, Up: u.a.value(), Scale: u.scale,
	}.Run(workers)
	if u.a.param.isTrained() {
		neural.AddOuterProducts(set, u.a.gradient(), dNarrow, x.Mat, workers)
	}
}
