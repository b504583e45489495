package scan

import (
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

func (j *job) forward() {
	// An empty sequence has nothing to do unless its state moves.
	moves := j.Pooled || j.Values[call.FinalState].Present() && !j.Values[call.State].SameView(&j.Values[call.FinalState])
	j.run((*forwardTasks)(j), limits{workers: j.workerCount(), heads: j.headsPerTask(), columns: true, steps: true, skipEmpty: !moves})
}

type forwardTasks job

func (tasks *forwardTasks) Do(worker, i int) {
	j := (*job)(tasks)
	w := j.workers[worker]
	w.task, w.withTerms = j.plan.task(&j.Problem, i), false
	if w.readers = 0; j.Values[call.O].Present() {
		w.readers = j.Readers()
	}
	if !j.Pooled {
		w.forward(route.Piece{Len: j.Sequence(w.sequence).Len, From: w.sequence, To: w.sequence})
		return
	}
	for piece := range j.route.Pieces(w.sequence) {
		w.forward(piece)
	}
}

// forward takes the task's heads through one piece of their sequence. How it does so
// depends on that piece alone, so its bits do not depend on the batch.
func (w *worker) forward(piece route.Piece) {
	j, tokens := w.job, w.job.Sequence(w.sequence)
	keepsState := piece.To != pool.None && j.Values[call.FinalState].Present()
	inPlace := !piece.Saved && piece.From == piece.To && j.Values[call.State].SameView(&j.Values[call.FinalState])
	if !keepsState && !j.Values[call.O].Present() || piece.Len == 0 && (inPlace || !keepsState) {
		return
	}
	tokens.Start, tokens.Len = tokens.Start+piece.Start, piece.Len
	w.bind(tokens, 0)
	if piece.Len == 1 {
		w.forwardSteps(piece)
		return
	}

	borrowed := false
	for _, h := range w.heads {
		w.start(h, forwards)
		if borrowed = w.borrowState(piece, h); !borrowed {
			h.state.load(&w.Tile, w.initial(piece, h))
		}
	}
	for i := range w.sweep(&j.op.Forward, forwards) {
		w.visit(i, keepsState)
	}
	for _, h := range w.heads {
		if keepsState {
			h.state.copyTo(&w.Tile, &h.state.stored)
		}
		if !borrowed {
			h.state.stored.Store(w.final(piece, h))
		}
	}
}

// borrowState lets a piece of one tile, such as a draft, work on the state where it lies.
// Moving it to panels and back would take longer than the tile. The answer is the
// same for every head.
func (w *worker) borrowState(piece route.Piece, h *head) bool {
	if piece.Len > min(w.job.chunk, TileSize) {
		return false
	}
	from, to := w.initial(piece, h), w.final(piece, h)
	state, ok := from.Readable(0, w.job.K) // a last tile that is dropped updates nothing
	if !to.Absent() {
		if state, ok = to.Writable(0, w.job.K); ok && from != to {
			from.Load(state, 0)
		}
	}
	h.state.stored.Borrow(state)
	return ok
}

func (w *worker) forwardSteps(piece route.Piece) {
	j, pass, s := w.job, &w.job.op.Forward, &w.step
	tiler := w.tiler(pass)
	s.values, s.decay = s.valueBuffer.Mat(2, w.cols), w.gates.between.Top(3)
	w.direction, w.lead, s.active = forwards, 0, true
	w.moveTo(0, 1)
	s.from, s.to = w.initial(piece, w.heads[0]), w.final(piece, w.heads[0])
	fromStride, toStride := j.Values[call.State].Stride(1), j.Values[call.FinalState].Stride(1)
	if piece.Saved {
		fromStride = j.K * j.V
	}
	for n, h := range w.heads {
		if n+1 < len(w.heads) {
			w.heads[n+1].prefetchToken(pass)
		}
		if n > 0 {
			s.from.Shift(fromStride)
			s.to.Shift(toStride)
		}
		w.runStep(tiler, h)
	}
	s.active = false
}

// initial returns the state that a head starts a piece from.
func (w *worker) initial(piece route.Piece, h *head) simd.View {
	switch {
	case piece.Saved:
		return simd.AsView(w.job.savedState(piece.From, h.index)).Columns(w.col, w.cols)
	case piece.From == pool.None:
		return simd.View{}
	}
	return w.stateIn(&w.job.Values[call.State], piece.From, h)
}

// final returns where its state goes afterwards.
func (w *worker) final(piece route.Piece, h *head) simd.View {
	if piece.To == pool.None {
		return simd.View{}
	}
	return w.stateIn(&w.job.Values[call.FinalState], piece.To, h)
}

// saveStates copies the slots that one sequence reads and another writes.
func (j *job) saveStates() {
	if states := len(j.route.Saved) * j.H; states > 0 {
		j.saved.Floats(states * j.K * j.V)
		j.runner.Run((*saveTasks)(j), states, j.workerCount())
	}
}

func (j *job) savedState(index, head int) simd.Mat {
	size := j.K * j.V
	end := (index*j.H + head + 1) * size
	return simd.MatOf(j.saved.Floats(end)[end-size:], j.K, j.V, j.V)
}

type saveTasks job

func (tasks *saveTasks) Do(_, i int) {
	j := (*job)(tasks)
	state := j.Values[call.State].Matrix(j.route.Saved[i/j.H], i%j.H)
	state.Load(j.savedState(i/j.H, i%j.H), 0)
}
