package scan

import (
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

// initialState returns the state that a head starts a piece from. An absent view means zeros.
func (w *worker) initialState(piece route.Piece, head int) simd.View {
	switch {
	case piece.Saved:
		saved := w.job.savedState(piece.From, head)
		return simd.AsView(saved).Columns(w.task.firstCol, w.task.cols)
	case piece.From == pool.None:
		return simd.View{}
	}
	return w.stateIn(&w.job.Values[rule.State], piece.From, head)
}

// finalState returns where a head's state goes after a piece. It is absent if the state is dropped.
func (w *worker) finalState(piece route.Piece, head int) simd.View {
	if piece.To == pool.None {
		return simd.View{}
	}
	return w.stateIn(&w.job.Values[rule.FinalState], piece.To, head)
}

// saveStates copies the slots that one sequence reads and another writes.
func (j *job) saveStates() {
	states := len(j.route.Saved) * j.H
	if states == 0 {
		return
	}
	j.saved = j.savedBuffer.Floats(states * j.rows * j.cols)
	j.scheduler().Run((*saveTasks)(j), states, j.workerCount())
}

// savedState returns the copy of one head of the nth saved slot.
func (j *job) savedState(n, head int) simd.Mat {
	start := (n*j.H + head) * j.rows * j.cols
	return simd.MatOf(j.saved[start:], j.rows, j.cols, j.cols)
}

// saveTasks is a job as the tasks that each copy one head of a slot.
type saveTasks job

// Do copies one state.
func (tasks *saveTasks) Do(_, i int) {
	j := (*job)(tasks)
	n, head := i/j.H, i%j.H
	state := j.stateIn(&j.Values[rule.State], j.route.Saved[n], head)
	state.Load(j.options.Kernels, j.savedState(n, head), 0)
}
