package scan

import "github.com/linattn/linattn/internal/simd"

// A step is the state of a sequence with one token. It has no chunk to gain from,
// so it visits each element once for all its writes and a read, where it lies if
// the layout allows.
type step struct {
	active   bool
	from, to simd.View
	current  simd.Mat
	updated  bool     // current has had the token's decay and writes
	decay    simd.Mat // as simd.ExpParts gives it
	values   simd.Mat

	stateBuffer, valueBuffer simd.Buffer
}

// Single reports whether the tile is a whole sequence of one token, in the forward
// pass. There is then no lead token, and every write must come before the first read
// that follows a write.
func (t *Tile) Single() bool { return t.step.active }

// ReadInitial sets dst = Sᵀx for the state before a single token's decay.
func (t *Tile) ReadInitial(dst simd.Mat, x *Keys) { t.mul.Mul(dst, x.Mat, t.step.current) }

// runStep takes one head through a single token.
func (w *worker) runStep(tiler Tiler, h *head) {
	t, s := &w.Tile, &w.step
	t.head, t.writes, s.updated = h, t.writes[:0], false

	gate := t.gates.between.RowRange(3, 1)
	t.load(gate, G, &h.rows[G], 1, h.gamma)
	simd.ExpParts(s.decay, gate.Row(0))

	var ok bool
	if s.current, ok = s.from.Readable(0, t.job.K); !ok {
		s.current = s.stateBuffer.Mat(t.job.K, w.cols)
		s.from.Load(s.current, 0)
	}
	tiler.Tile(t)
	if !s.updated && !s.to.Absent() {
		q := t.keyResult.Top(1)
		clear(q.Row(0))
		s.read(t, t.Scratch(&t.valueResultBuffer, V), q, 1)
	}
	if _, direct := s.to.Mat(); !direct {
		s.to.Store(0, s.current)
	}
	s.current = simd.Mat{}
}

func (s *step) read(t *Tile, dst, x simd.Mat, scale float32) {
	switch {
	case s.updated:
		t.mul.Mul(dst, x, s.current)
	case len(t.writes) == 0:
		scaleKeys(t.spareKeys, x, s.decay.RowRange(2, 1))
		t.mul.Mul(dst, t.spareKeys.Top(1), s.current)
	default:
		keys := t.writes[0].keys.Mat
		if len(t.writes) > 1 {
			keys = t.spareKeys.Top(len(t.writes))
			for n, w := range t.writes {
				copy(keys.Row(n), w.keys.Row(0))
			}
		}
		state, direct := s.to.Mat()
		if !direct {
			state = s.stateBuffer.Mat(s.current.Rows, s.current.Cols)
		}
		simd.Step(dst, state, s.current, s.decay, x, keys, s.values)
		s.current, s.updated = state, true
	}
	if scale != 1 {
		simd.Scale(dst, dst, scale)
	}
}

// prefetchToken asks for a step's operands, which the states before it will have pushed out of the cache.
func (h *head) prefetchToken(p *Pass) {
	for _, s := range p.Uses {
		h.rows[s].Footprint().Touch()
	}
}
