package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A head is one state of one sequence, while a task works on it.
type head struct {
	index  int
	gamma  float32     // its constant gate
	views  []simd.View // of its streams, by [Stream.index]
	states []*state    // one for each part of its columns
	carry  simd.Mat    // see [Tile.Carry]

	// These are for the backward pass.
	groupSums    []groupSum // by stream
	gateGradient gateGradient
	queryRecord  record // see [storedTerms]

	carryBuffer    simd.Buffer
	scratchBuffers [maxScratch][]simd.Buffer // by stream and reader
}

// A worker runs one task at a time, and keeps its scratch from one call to the next.
type worker struct {
	job    *job
	task   task
	tokens operand.Sequence // the task's sequence, or the piece of it in hand
	tiles  tiling

	stretch stretch // the tiles that the task has

	heads    []*head  // of the task
	allHeads []*head  // enough for the job's largest task, once a task has had tiles
	present  []Stream // the streams whose operands the call has

	// A rule sees the tokens through a tile or through a step. Both use this window.
	window Window
	tile   Tile
	step   Step

	// For a step, one head stands for all of the task's, and its views have a row for each.
	headsAsRows head
	groupRows   [rule.Vectors]simd.Buffer // the memory of those views, where heads share a stream

	tilers      map[*Sweep]Tiler
	stepper     Stepper
	prefetcher  prefetcher
	turn        turn
	keyTerms    keyTerms
	queryTerms  queryTerms
	storedTerms storedTerms
}

// join readies w for a job's tasks.
func (w *worker) join(j *job) {
	w.job = j
	w.present = w.present[:0]
	for s := range Scratch {
		if j.has(s) {
			w.present = append(w.present, s)
		}
	}
	w.window.job = j
	w.window.Kernels = j.options.Kernels
}

// readyForTiles gives w its heads and its tile. A job of nothing but steps needs neither.
func (w *worker) readyForTiles() {
	j := w.job
	w.allHeads = resized(w.allHeads, j.plan.largest.heads)
	views := int(streams) * j.Readers()
	for _, h := range w.allHeads {
		h.views = slices.Grow(h.views[:0], views)[:views]
		h.states = resized(h.states, len(j.parts))
		for n := range h.scratchBuffers {
			h.scratchBuffers[n] = work.Grown(h.scratchBuffers[n], j.Readers())
		}
	}
	w.tile.join(&w.window)
}

// forget drops every reference to the caller's memory.
func (w *worker) forget() {
	for _, h := range w.allHeads {
		clear(h.views)
		clear(h.groupSums)
		h.groupSums = h.groupSums[:0]
		for _, s := range h.states {
			s.stored.Borrow(simd.Mat{})
		}
		h.gateGradient.rows = simd.Mat{}
	}
	w.allHeads = w.allHeads[:0]
	w.window.keyCache.forget()
	clear(w.headsAsRows.views)
	w.keyTerms = keyTerms{}
	w.storedTerms = storedTerms{}
}

// bind points the heads at some tokens of the task's sequence, with so many readers each.
func (w *worker) bind(tokens operand.Sequence, readers int) {
	j := w.job
	if len(w.allHeads) == 0 {
		w.readyForTiles()
	}
	w.tokens = tokens
	w.window.tokens = tokens.Len
	w.window.cols = w.task.cols
	w.window.readers = readers
	w.heads = w.allHeads[:w.task.heads]
	for i, h := range w.heads {
		h.index = w.task.firstHead + i
		h.gamma = j.gamma(h.index)
	}
	for _, s := range w.present {
		w.bindStream(s)
	}
}

// bindStream moves one view along the heads, which costs a short call less than making each.
func (w *worker) bindStream(s Stream) {
	layout := &w.job.layouts[s]
	copies := w.job.copies(s, w.job.Readers())
	view := layout.operand.Tokens(w.tokens, w.task.firstHead*copies/layout.group)
	if layout.byColumns {
		view = view.Columns(w.task.firstCol, w.task.cols)
	}
	placeInGroup := w.task.firstHead % layout.group
	shift := 0
	for _, h := range w.heads {
		for r := range copies {
			own := &h.views[s.Of(r).index()]
			*own = view
			own.Shift(shift)
			placeInGroup++
			if placeInGroup == layout.group {
				placeInGroup = 0
				shift += layout.operand.Stride(2)
			}
		}
	}
}

// stateIn returns the task's columns of one head's state, in one slot of an operand.
func (w *worker) stateIn(states *operand.Operand, slot, head int) simd.View {
	return w.job.stateIn(states, slot, head).Columns(w.task.firstCol, w.task.cols)
}

// part returns the task's columns of the nth part of a state, counted from the task's first.
func (w *worker) part(n int) columns {
	if w.job.op.SplitsByColumns {
		return columns{count: w.task.cols}
	}
	return w.job.parts[n]
}

// loadState starts a head from a view of its state.
func (w *worker) loadState(h *head, from simd.View) {
	for n, s := range h.states {
		part := w.part(n)
		s.stored.Resize(w.job.rows, part.count)
		s.stored.Load(w.window.Kernels, part.of(from))
	}
}

// storeState writes the matrices of a head's parts to a view of its state, unless that is absent.
func (w *worker) storeState(h *head, to simd.View) {
	for n, s := range h.states {
		s.stored.Store(w.window.Kernels, w.part(n).of(to))
	}
}

// tiler returns the worker's own instance of a sweep's code.
func (w *worker) tiler(s *Sweep) Tiler {
	if w.tilers == nil {
		w.tilers = map[*Sweep]Tiler{}
	}
	if w.tilers[s] == nil {
		w.tilers[s] = s.New()
	}
	return w.tilers[s]
}
