package scan

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A stretch is the tiles of a sequence that a sweep goes through, from first up to end. It is the
// whole sequence, unless the backward pass is [spread] over time.
type stretch struct {
	first, end int

	state    *waypoint // S before the stretch, or nil if that starts the sequence
	gradient *waypoint // dS after the stretch, or nil if that ends the sequence
}

func (s *stretch) has(tile int) bool { return s.first <= tile && tile < s.end }

// firstToken returns where the worker's stretch starts in its sequence.
func (w *worker) firstToken() int { return w.tiles.start(w.stretch.first) }

// whole returns the stretch that has all the tiles.
func (t *tiling) whole() stretch { return stretch{end: t.count} }

// stretches returns into how many stretches of so many tiles a sequence is cut. The token that is
// set apart goes with the last.
func (t *tiling) stretches(length int) int { return max(work.CeilDiv(t.bodyTiles(), length), 1) }

// A waypoint is all that a sweep has of a head between two chunks. It keeps a pending decay apart
// from the matrix, so a sweep that resumes from it gets the bits of one that never stopped.
// An [Operator] whose heads can be cut has a state of one part.
type waypoint struct {
	stored, logDecay, carry simd.Mat
	decayPending            bool

	storedBuffer, decayBuffer, carryBuffer simd.Buffer
}

// resize readies s for the states of a job.
func (s *waypoint) resize(j *job) {
	s.stored = s.storedBuffer.Mat(j.rows, j.cols)
	s.logDecay = s.decayBuffer.Mat(1, j.GateWidth)
	s.carry = s.carryBuffer.Mat(1, j.cols)
}

// save takes the columns of a worker's only head. Other workers may save other columns meanwhile.
func (s *waypoint) save(w *worker) {
	h, own := w.heads[0], columns{first: w.task.firstCol, count: w.task.cols}
	w.storeState(h, own.of(simd.AsView(s.stored)))
	copy(s.carry.Row(0)[own.first:], h.carry.Row(0))
	// All columns have the same decay, so one worker saves it.
	if own.first == 0 {
		copy(s.logDecay.Row(0), h.states[0].logDecay.Row(0))
		s.decayPending = h.states[0].decayPending
	}
}

// resume gives the rest of the waypoint to a head that has loaded its matrix.
func (s *waypoint) resume(h *head) {
	copy(h.carry.Row(0), s.carry.Row(0))
	copy(h.states[0].logDecay.Row(0), s.logDecay.Row(0))
	h.states[0].decayPending = s.decayPending
}
