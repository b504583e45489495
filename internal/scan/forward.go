package scan

import (
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

func (j *job) forward() {
	// An empty sequence has nothing to do, unless its state moves to another place.
	statesMove := j.Pooled || j.Values[rule.FinalState].Present() && !j.updatesInPlace()
	j.plan.divide(j.Problem, j.cols, limits{
		workers:   j.workerCount(),
		heads:     j.headsPerTask(),
		columns:   j.op.SplitsByColumns,
		steps:     true,
		skipEmpty: !statesMove,
	})
	j.run((*forwardTasks)(j), j.plan.tasks, j.plan.workers)
}

// updatesInPlace reports whether the final states overwrite the initial ones.
func (j *job) updatesInPlace() bool {
	return j.Values[rule.State].SameView(&j.Values[rule.FinalState])
}

// gamma returns a head's constant gate.
func (j *job) gamma(head int) float32 { return j.Values[rule.Gamma].Scalar(head, 0, 0) }

// forwardTasks is a job as the tasks of its forward pass.
type forwardTasks job

// Do runs the pieces of a task's sequence in order. Without a pool, the sequence is one piece.
func (tasks *forwardTasks) Do(worker, i int) {
	j := (*job)(tasks)
	w := j.workers[worker]
	w.task = j.plan.task(i)
	n := w.task.sequence
	if !j.Pooled {
		w.forward(route.Piece{Len: j.Sequence(n).Len, From: n, To: n})
		return
	}
	for piece := range j.route.Pieces(n) {
		w.forward(piece)
	}
}

// forward takes the task's heads through one piece of their sequence. How it does so depends on
// that piece alone, so its bits do not depend on the rest of the batch.
func (w *worker) forward(piece route.Piece) {
	j := w.job
	keepsState := piece.To != pool.None && j.Values[rule.FinalState].Present()
	inPlace := !piece.Saved && piece.From == piece.To && j.updatesInPlace()
	writesState := keepsState && (piece.Len > 0 || !inPlace)
	writesOutput := piece.Len > 0 && j.has(O)
	if !writesState && !writesOutput {
		return
	}

	tokens := j.Sequence(w.task.sequence)
	tokens.Start += piece.Start
	tokens.Len = piece.Len
	readers := 0
	if j.has(O) {
		readers = j.Readers()
	}
	if piece.Len == 1 {
		w.forwardSteps(piece, tokens, readers)
		return
	}

	w.bind(tokens, readers)
	w.tiles = newTiling(piece.Len, 0, j.chunk)
	w.stretch = w.tiles.whole()
	outputs := sweepRun{Sweep: &j.op.Outputs, direction: forwards, needsLastState: keepsState, terms: noTerms{}}
	if w.canBorrowStates(piece) {
		for _, h := range w.heads {
			h.states[0].stored.Borrow(w.borrowState(piece, h))
		}
		w.run(outputs)
		return
	}
	for _, h := range w.heads {
		w.loadState(h, w.initialState(piece, h.index))
	}
	w.run(outputs)
	for _, h := range w.heads {
		w.storeState(h, w.finalState(piece, h.index))
	}
}

// canBorrowStates reports whether a piece can work on the states in the caller's memory. For a
// piece of one tile, such as a draft, copying them to scratch and back would take longer than
// the tile itself.
func (w *worker) canBorrowStates(piece route.Piece) bool {
	oneTile := piece.Len <= min(w.job.chunk, TileSize)
	if !oneTile || !w.job.op.SplitsByColumns {
		return false
	}
	// All heads have the same layout, so the first can answer for them.
	state := w.finalState(piece, w.task.firstHead)
	if state.Absent() {
		state = w.initialState(piece, w.task.firstHead)
	}
	_, isFloat32Matrix := state.Mat()
	return isFloat32Matrix
}

// borrowState returns the caller's memory for a head's state, with the initial state in it.
func (w *worker) borrowState(piece route.Piece, h *head) simd.Mat {
	from, to := w.initialState(piece, h.index), w.finalState(piece, h.index)
	if to.Absent() {
		// The only tile is the last, and a state that is dropped is not updated.
		state, _ := from.Readable(0, w.job.rows)
		return state
	}
	state, _ := to.Writable(0, w.job.rows)
	if from != to {
		from.Load(w.window.Kernels, state, 0)
	}
	return state
}
