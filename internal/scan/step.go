package scan

import "github.com/linattn/linattn/internal/simd"

// A Stepper does a rule's forward pass on a sequence that has a single token.
type Stepper interface{ Step(*Step) }

// A Step is a single token of up to [TileSize] neighbouring heads, with their states before it.
// Its [Window] has a row for each head, where a tile's has one for each token. So a rule prepares
// the vectors of all those heads at once, and then calls [Step.Finish] or [Step.Update].
//
// One token has nothing to gain from a chunk. So a step visits each element of a state once
// for its decay, its writes and a read, and does so in the caller's memory if the layout allows.
type Step struct {
	*Window

	from, to stateList // of the task's heads; to is absent if the new states are dropped
	decays   simd.Mat  // as [simd.Set.ExpParts] gives them, with the heads side by side
	mul      simd.Multiplier

	// A state that a kernel cannot reach is copied. Two are in use at a time.
	stateBuffers [2]simd.Buffer

	gateBuffer, decayBuffer, keyBuffer, valueBuffer, queryBuffer simd.Buffer
	outputBuffer, otherOutputBuffer                              simd.Buffer
}

// Writes is what a token adds to the states after their decay: keys·valuesᵀ, and then the feedback.
// Each matrix has a row for each head. Either of the two writes may be left empty.
type Writes struct {
	Keys, Values simd.Mat
	Feedback     Feedback
}

// A Feedback is a write whose value is read from the state S before the token:
//
//	key·uᵀ, where u = rate·(Sᵀprobe - target)
type Feedback struct {
	Keys, Probes   simd.Mat
	Targets, Rates simd.Mat // both empty for u = Sᵀprobe; Rates is a column
}

// ExpParts fills three rows, and the last of them has the whole decay.
const decayParts, wholeDecay = 3, 2

// Decayed returns x times the token's decay, in b. A probe of that reads the decayed state.
func (s *Step) Decayed(b *simd.Buffer, x simd.Mat) simd.Mat {
	decayed := b.Mat(s.Len, x.Cols)
	decays := s.decays.Split(wholeDecay, s.job.GateWidth)
	if decays.Cols == 1 {
		s.Kernels.ScaleRows(decayed, decays, x)
	} else {
		s.Kernels.Product(decayed, x, decays)
	}
	return decayed
}

// Finish decays the states and makes the writes. It then stores scale·Sᵀq in O for each reader,
// and gets each q from the loader.
func (s *Step) Finish(writes Writes, queries Loader) {
	if s.Readers() == 0 {
		s.Update(writes, func(simd.Mat) {})
		return
	}
	// The first reader's read comes with the update. Its queries are copied, since the loader
	// reuses its memory for the other readers.
	q, o := s.queryBuffer.Mat(s.Len, s.job.rows), s.Target(&s.outputBuffer, O)
	s.Kernels.Copy(q, queries.Load(s.Window, Q).Mat)
	s.updateAndRead(writes, o, q, func(state simd.Mat) {
		for r := 1; r < s.Readers(); r++ {
			other := s.Target(&s.otherOutputBuffer, O.Of(r))
			s.Read(other, queries.Load(s.Window, Q.Of(r)).Mat, state)
			s.storeScaled(O.Of(r), other)
		}
	})
	s.storeScaled(O, o)
}

func (s *Step) storeScaled(stream Stream, o simd.Mat) {
	if s.Scale() != 1 {
		s.Kernels.Scale(o, o, s.Scale())
	}
	s.Store(stream, o)
}

// Update decays the states and makes the writes, for a rule that reads in its own way. It calls
// read with each new state while that is in the cache. The window then shows only that head.
func (s *Step) Update(writes Writes, read func(state simd.Mat)) {
	zeros := s.queryBuffer.Mat(1, s.job.rows)
	clear(zeros.Row(0))
	unused := s.outputBuffer.Mat(1, s.cols)
	s.updateAndRead(writes, unused.Repeat(s.Len), zeros.Repeat(s.Len), read)
}

// Read sets the row dst = x·state, for some columns of a state from [Step.Update].
func (s *Step) Read(dst, x, state simd.Mat) { s.mul.Mul(dst, x, state) }

// ReadTransposed sets the row dst = scale·y·stateᵀ, for some columns of such a state.
func (s *Step) ReadTransposed(dst, y, state simd.Mat, scale float32) {
	clear(dst.Row(0))
	// A large state has too many rows for one call of a kernel.
	for i := 0; i < state.Rows; i += TileSize {
		n := min(TileSize, state.Rows-i)
		s.Kernels.AddDots(dst.Columns(i, n).Column(), state.RowRange(i, n), y.Repeat(n))
	}
	s.Kernels.Scale(dst, dst, scale)
}

// updateAndRead is [Step.Update], and also sets o = Sᵀq for each head.
//
// Feedback has to read a whole state before it can write any of it. Each head's update makes that
// read for the next head, so that each state is still fetched from memory only once.
func (s *Step) updateAndRead(writes Writes, o, q simd.Mat, read func(state simd.Mat)) {
	first, heads := s.position, s.Len
	keys, values := s.gather(&writes)
	feedback := &writes.Feedback
	hasFeedback := feedback.Keys.Rows > 0
	// probe returns the read of the nth head's state, which gives the value of its last write.
	probe := func(n int, state simd.Mat) simd.Read {
		u := values.Columns(values.Cols-s.cols, s.cols)
		return simd.Read{Result: u.RowRange(n, 1), Query: feedback.Probes.RowRange(n, 1), State: state}
	}

	old := s.oldState(first)
	if hasFeedback {
		r := probe(0, old)
		s.mul.Mul(r.Result, r.Query, r.State)
	}
	for n := range heads {
		head := first + n
		step := simd.Step{
			Src:    old,
			Decay:  s.decays.Columns(n*s.job.GateWidth, s.job.GateWidth),
			Keys:   keys.Split(n, s.job.rows),
			Values: values.Split(n, s.cols),
			Query:  q.RowRange(n, 1),
			Output: o.RowRange(n, 1),
		}
		if feedback.Targets.Rows > 0 {
			u := probe(n, old).Result
			s.Kernels.Subtract(u, u, feedback.Targets.RowRange(n, 1))
			s.Kernels.ScaleRows(u, feedback.Rates.RowRange(n, 1), u)
		}
		var next *simd.Read
		if n+1 < heads {
			old = s.oldState(head + 1)
			if hasFeedback {
				r := probe(n+1, old)
				next = &r
			}
		}
		s.updateHead(head, &step, next)
		s.moveTo(head, head+1)
		read(step.Dst)
	}
	s.moveTo(first, first+heads)
}

// gather returns the keys and the values of each head's writes, side by side in a row. It leaves
// room for the feedback's values.
func (s *Step) gather(w *Writes) (keys, values simd.Mat) {
	keys = s.keyBuffer.Mat(s.Len, w.Keys.Cols+w.Feedback.Keys.Cols)
	writes := keys.Cols / s.job.rows
	values = s.valueBuffer.Mat(s.Len, writes*s.cols)
	if w.Keys.Rows > 0 {
		s.Kernels.Copy(keys.Columns(0, s.job.rows), w.Keys)
		s.Kernels.Copy(values.Columns(0, s.cols), w.Values)
	}
	if w.Feedback.Keys.Rows > 0 {
		s.Kernels.Copy(keys.Columns(w.Keys.Cols, s.job.rows), w.Feedback.Keys)
	}
	return keys, values
}

// oldState returns the state of one of the task's heads before the token.
func (s *Step) oldState(head int) simd.Mat {
	from := s.from.at(head)
	state, ok := from.Readable(0, s.job.rows)
	if !ok {
		state = s.stateScratch(head)
		from.Load(s.Kernels, state, 0)
	}
	return state
}

// updateHead chooses the step's Dst, does the step, and stores the head's new state.
func (s *Step) updateHead(head int, step *simd.Step, next *simd.Read) {
	to := s.to.at(head)
	var inDestination bool
	step.Dst, inDestination = to.Mat()
	if !inDestination {
		step.Dst = s.stateScratch(head)
	}
	s.Kernels.Step(step, next)
	if !inDestination {
		to.Store(s.Kernels, 0, step.Dst)
	}
}

func (s *Step) stateScratch(head int) simd.Mat { return s.stateBuffers[head%2].Mat(s.job.rows, s.cols) }
