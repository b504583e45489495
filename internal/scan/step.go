package scan

import (
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A Stepper does a rule's forward pass on one head of a sequence that has a single token.
type Stepper interface{ Step(*Step) }

// A Step is a [Window] on a single token, together with the head's state before it.
//
// One token has nothing to gain from a chunk. So a step visits each element of the state once
// for its decay, its writes and a read, and does so in the caller's memory if the layout allows.
// A [Stepper] reads the old state if it needs to, and then calls [Step.Finish].
type Step struct {
	*Window

	old   simd.Mat  // the state before the token
	to    simd.View // where the new state goes, or absent
	decay simd.Mat  // as [simd.Set.ExpParts] gives it
	mul   simd.Multiplier

	gateBuffer, decayBuffer, stateBuffer, keyBuffer, outputBuffer simd.Buffer
}

// The last of the rows that ExpParts fills has the whole decay.
const decayParts, wholeDecay = 3, 2

// join readies s for a job.
func (s *Step) join(w *Window) {
	s.Window = w
	s.mul.Kernels = w.Kernels
	s.decay = s.decayBuffer.Mat(decayParts, w.job.GateWidth)
}

// forget drops every reference to the caller's memory.
func (s *Step) forget() {
	s.old = simd.Mat{}
	s.to = simd.View{}
}

// open starts a head's step from one state to another.
func (s *Step) open(h *head, from, to simd.View) {
	s.head = h
	s.to = to

	gates := s.gateBuffer.Mat(1, s.decay.Cols)
	s.loadGates(gates)
	s.Kernels.ExpParts(s.decay, gates.Row(0))

	var ok bool
	s.old, ok = from.Readable(0, s.job.rows)
	if !ok {
		s.old = s.stateBuffer.Mat(s.job.rows, s.cols)
		from.Load(s.Kernels, s.old, 0)
	}
}

// ReadOld sets dst = Sᵀx, for the state before the token's decay.
func (s *Step) ReadOld(dst, x simd.Mat) { s.mul.Mul(dst, x, s.old) }

// ReadDecayed sets dst = Sᵀx, for the state after the token's decay and before its writes.
func (s *Step) ReadDecayed(dst, x simd.Mat) {
	decayed := s.keyBuffer.Mat(1, x.Cols)
	scaleKeys(s.Kernels, decayed, x, s.decay.RowRange(wholeDecay, 1))
	s.ReadOld(dst, decayed)
}

// Finish decays the state, and adds keysᵀ·values to it, with a row of each for each write.
// It then stores scale·Sᵀq in O for each reader, and gets each q from the loader.
func (s *Step) Finish(keys, values simd.Mat, queries Loader) {
	if s.Readers() == 0 {
		s.Update(keys, values)
		return
	}
	var state simd.Mat
	for r := range s.Readers() {
		q := queries.Load(s.Window, Q.Of(r)).Mat
		o := s.Target(&s.outputBuffer, O.Of(r))
		if r == 0 {
			state = s.updateAndRead(keys, values, o, q)
		} else {
			s.mul.Mul(o, q, state)
		}
		if s.Scale() != 1 {
			s.Kernels.Scale(o, o, s.Scale())
		}
		s.Store(O.Of(r), o)
	}
}

// Update is [Step.Finish] without the readers. It returns the new state.
func (s *Step) Update(keys, values simd.Mat) simd.Mat {
	zeros := s.keyBuffer.Mat(1, keys.Cols)
	clear(zeros.Row(0))
	return s.updateAndRead(keys, values, s.outputBuffer.Mat(1, values.Cols), zeros)
}

// Read sets the row dst = x·state, for some columns of the state that [Step.Update] returned.
func (s *Step) Read(dst, x, state simd.Mat) { s.mul.Mul(dst, x, state) }

// ReadTransposed sets the row dst = scale·y·stateᵀ, for some columns of that state.
func (s *Step) ReadTransposed(dst, y, state simd.Mat, scale float32) {
	clear(dst.Row(0))
	// A large state has too many rows for one call of a kernel.
	for i := 0; i < state.Rows; i += TileSize {
		n := min(TileSize, state.Rows-i)
		s.Kernels.AddDots(dst.Columns(i, n).Column(), state.RowRange(i, n), y.Repeat(n))
	}
	s.Kernels.Scale(dst, dst, scale)
}

// updateAndRead computes, stores and returns the new state, and sets o = Sᵀq on the way.
func (s *Step) updateAndRead(keys, values, o, q simd.Mat) simd.Mat {
	state, inDestination := s.to.Mat()
	if !inDestination {
		state = s.stateBuffer.Mat(s.old.Rows, s.old.Cols)
	}
	s.Kernels.Step(o, state, s.old, s.decay, q, keys, values)
	if !inDestination {
		s.to.Store(s.Kernels, 0, state)
	}
	return state
}

// forwardSteps takes the task's heads through a piece of one token.
func (w *worker) forwardSteps(piece route.Piece) {
	j := w.job
	if w.stepper == nil {
		w.stepper = j.op.NewStepper()
	}
	w.window.direction = forwards
	w.window.moveTo(0, 1)

	// Moving two views along the heads costs less than making each head's.
	from, to := w.initialState(piece, w.heads[0]), w.finalState(piece, w.heads[0])
	fromStride, toStride := j.Values[rule.State].Stride(1), j.Values[rule.FinalState].Stride(1)
	if piece.Saved {
		fromStride = j.rows * j.cols
	}
	for n, h := range w.heads {
		if n > 0 {
			from.Shift(fromStride)
			to.Shift(toStride)
		}
		if n+1 < len(w.heads) {
			w.prefetchToken(w.heads[n+1])
		}
		w.step.open(h, from, to)
		w.stepper.Step(&w.step)
	}
}

// prefetchToken asks for a head's operands, which the states before it will have pushed out of the cache.
func (w *worker) prefetchToken(h *head) {
	for _, s := range w.job.op.Outputs.Uses {
		h.views[s.index()].Footprint().Touch(w.window.Kernels)
	}
}
