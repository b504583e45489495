package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
)

// A head is one state of one sequence, in progress.
type head struct {
	index int
	gamma float32
	rows  []simd.View // by stream
	sums  []groupSum  // by stream, in the backward pass
	carry simd.Mat

	state     state
	gradient  simd.Panels // at the initial state, until it can be stored
	gateGrads gateGradient

	carryBuffer simd.Buffer
	scratch     [gateTerms - Solved + 1]simd.Buffer
}

// A worker runs one task at a time.
type worker struct {
	Tile
	task
	tokens     call.Sequence // of the task, or of a piece of it
	tiles      tiling
	heads      []*head
	all        []*head // including those that the task does not use
	tilers     map[*Pass]Tiler
	current    Tiler
	footprints []simd.Footprint // of the current pass
	inUse      []Stream         // the streams whose operands the call has
}

// join readies w for a job's tasks.
func (w *worker) join(j *job) {
	w.job, w.all = j, grown(w.all, j.plan.heads)
	w.inUse = w.inUse[:0]
	for s := range streams {
		if !s.isScratch() && j.operand(s).Present() {
			w.inUse = append(w.inUse, s)
		}
	}
	views := int(Q.Of(j.Readers()))
	for _, h := range w.all {
		h.rows = slices.Grow(h.rows[:0], views)[:views]
	}
	w.Tile.resize()
}

// forget drops every reference to the caller's memory.
func (w *worker) forget() {
	for _, h := range w.all {
		clear(h.rows)
		clear(h.sums)
		h.state.stored.Borrow(simd.Mat{})
		h.sums, h.gateGrads.rows = h.sums[:0], simd.Mat{}
	}
	for _, k := range w.borrowers {
		k.Mat = simd.Mat{}
	}
	w.step.from, w.step.to = simd.View{}, simd.View{}
}

// bind points the heads at some tokens of the task's sequence. The last of those,
// 0 or 1 of them, get a chunk of their own.
func (w *worker) bind(tokens call.Sequence, last int) {
	j := w.job
	w.tokens, w.heads, w.widths = tokens, w.all[:w.task.heads], j.widths
	w.widths[V], w.widths[O] = w.cols, w.cols
	if w.lead = 0; j.op.Lead && tokens.Len > 0 {
		w.lead = 1
	}
	w.tiles = newTiling(w.lead, tokens.Len-last, last, j.chunk)
	for i, h := range w.heads {
		h.index = w.task.head + i
		h.gamma = j.Values[call.Gamma].Scalar(h.index, 0, 0)
	}
	for _, s := range w.inUse {
		w.bindStream(s)
	}
}

// bindStream walks one view along the heads, which a decoding step finds cheaper than making each.
func (w *worker) bindStream(s Stream) {
	j, readers := w.job, 1
	if s >= Q {
		readers = j.Readers()
	}
	operand, group := j.operand(s), j.groups[s]
	view, place := operand.Tokens(w.tokens, w.task.head*readers/group), w.task.head%group
	if s.ofValues() {
		view = view.Columns(w.col, w.cols)
	}
	shift := 0
	for _, h := range w.heads {
		for r := range readers {
			own := &h.rows[s.Of(r)]
			*own = view
			own.Shift(shift)
			if place++; place == group {
				place, shift = 0, shift+operand.Stride(2)
			}
		}
	}
}

// stateIn returns a head's part of one slot of an [N,H,K,V] operand.
func (w *worker) stateIn(o *call.Operand, slot int, h *head) simd.View {
	return o.Matrix(slot, h.index).Columns(w.col, w.cols)
}

// tiler returns the worker's own instance of a pass.
func (w *worker) tiler(p *Pass) Tiler {
	if w.tilers[p] == nil {
		if w.tilers == nil {
			w.tilers = map[*Pass]Tiler{}
		}
		w.tilers[p] = p.New()
	}
	return w.tilers[p]
}
