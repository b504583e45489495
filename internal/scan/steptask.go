package scan

import (
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A stateList is the states of a task's heads, which lie evenly apart.
type stateList struct {
	first  simd.View
	stride int // elements
}

func (l *stateList) at(head int) simd.View {
	state := l.first
	state.Shift(head * l.stride)
	return state
}

// forwardSteps takes the task's heads through a piece of one token.
func (w *worker) forwardSteps(piece route.Piece, token operand.Sequence, readers int) {
	j, s := w.job, &w.step
	if w.stepper == nil {
		w.stepper = j.op.NewStepper()
	}
	w.bindHeadsAsRows(token, readers)

	s.Window = &w.window
	s.mul.Kernels = s.Kernels
	s.from = stateList{first: w.initialState(piece, w.task.firstHead), stride: j.Values[rule.State].Stride(1)}
	s.to = stateList{first: w.finalState(piece, w.task.firstHead), stride: j.Values[rule.FinalState].Stride(1)}
	if piece.Saved {
		s.from.stride = j.rows * j.cols
	}
	for first := 0; first < w.task.heads; first += TileSize {
		s.moveTo(first, min(first+TileSize, w.task.heads))
		s.decays = w.stepDecays()
		w.stepper.Step(s)
	}
	s.from, s.to = stateList{}, stateList{}
}

// stepDecays returns the decays of the heads in the window.
func (w *worker) stepDecays() simd.Mat {
	j, s := w.job, &w.step
	gates := dense(&s.gateBuffer, s.Len, j.GateWidth)
	for n := range s.Len {
		head := s.position + n
		s.view(G).LoadAffine(s.Kernels, gates.RowRange(n, 1), head, 1, j.gamma(w.task.firstHead+head))
	}
	all := gates.InOneRow().Row(0)
	decays := s.decayBuffer.Mat(decayParts, len(all))
	s.Kernels.ExpParts(decays, all)
	return decays
}

// bindHeadsAsRows makes the window show one token of the task's heads, as if they were the
// tokens of one head.
func (w *worker) bindHeadsAsRows(token operand.Sequence, readers int) {
	j, rows := w.job, &w.headsAsRows
	views := int(streams) * j.Readers()
	rows.views = slices.Grow(rows.views[:0], views)[:views]
	for _, s := range w.present {
		for r := range j.copies(s, readers) {
			rows.views[s.Of(r).index()] = w.viewOfHeads(token, s, r)
		}
	}
	w.window.head = rows
	w.window.direction = forwards
	w.window.tokens = w.task.heads
	w.window.cols = w.task.cols
	w.window.readers = readers
}

// viewOfHeads returns one token of one reader's stream, with a row for each of the task's heads.
func (w *worker) viewOfHeads(token operand.Sequence, s Stream, reader int) simd.View {
	layout := &w.job.layouts[s]
	rowsOf := func(first, step, n int) simd.View {
		view := layout.operand.Heads(token, first, step, n)
		if layout.byColumns {
			return view.Columns(w.task.firstCol, w.task.cols)
		}
		return view
	}
	if layout.group == 1 {
		copies := w.job.copies(s, w.job.Readers())
		return rowsOf(w.task.firstHead*copies+reader, copies, w.task.heads)
	}

	// No stride repeats a row for just the heads of its group, so the rows are copied.
	rows := w.groupRows[s].Mat(w.task.heads, rowsOf(0, 0, 1).Cols)
	for n := 0; n < rows.Rows; {
		head := w.task.firstHead + n
		inGroup := min(layout.group-head%layout.group, rows.Rows-n)
		shared := rowsOf(head/layout.group, 0, inGroup)
		shared.Load(w.window.Kernels, rows.RowRange(n, inGroup), 0)
		n += inGroup
	}
	return simd.AsView(rows)
}
