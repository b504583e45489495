package slots

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/pool"
)

// A runner computes what a [Scheduler] asks of it.
type runner interface {
	// runInPlace runs a batch on the pool.
	runInPlace(b *Batch) error

	// runAside runs a stretch that is too long for a batch, and that has no slot to keep its
	// state in. It must run on a copy of the slot From.
	runAside(s Stretch) error
}

// A Scheduler divides a call into batches with a limited number of tokens, so that scratch
// does not grow with the call. Together the batches do just what the call's route says: each
// read sees the pool as it was before the call. The zero value is ready, and reusing one
// allocates nothing.
//
// A sequence is cut at its snapshots, and at each multiple of the limit after its start or
// its latest snapshot. So the cuts, and with them the bits, do not depend on the other sequences.
type Scheduler struct {
	plan          route.Plan
	offsets, from []int

	limit  int
	runner runner
	batch  Batch
	latest int   // the sequence of the call that the batch ends with
	err    error // the runner's first

	// isEnding says that whatever is added from now on makes its batch a final one.
	isEnding bool
}

// Plan checks a call's offsets and route. The offsets may be nil for one sequence.
func (s *Scheduler) Plan(tokens int, offsets []int, r pool.Route, slots int) error {
	if offsets == nil {
		s.offsets = append(s.offsets[:0], 0, tokens)
	} else {
		s.offsets = append(s.offsets[:0], offsets...)
	}
	if err := operand.CheckOffsets(s.offsets, tokens); err != nil {
		return err
	}
	s.from = append(s.from[:0], r.From...)
	length := func(n int) int { return s.offsets[n+1] - s.offsets[n] }
	return s.plan.Make(r, slots, s.Sequences(), length)
}

// Sequences returns the number of sequences in the planned call.
func (s *Scheduler) Sequences() int { return len(s.offsets) - 1 }

// Tokens returns the number of tokens in the planned call.
func (s *Scheduler) Tokens() int { return s.offsets[s.Sequences()] }

// Sequence returns the whole of a sequence, with its final state dropped.
func (s *Scheduler) Sequence(n int) Stretch {
	return Stretch{Start: s.offsets[n], Len: s.offsets[n+1] - s.offsets[n], From: s.from[n], To: pool.None}
}

// schedule gives the planned call to a runner, in batches of at most limit tokens. It stops at
// the runner's first error.
func (s *Scheduler) schedule(r runner, limit int) error {
	s.runner, s.limit = r, limit
	s.err = nil
	s.batch.reset()
	fitsOneBatch := s.Tokens() <= limit
	s.isEnding = fitsOneBatch
	if fitsOneBatch {
		for n, from := range s.from {
			s.addSequence(n, from)
		}
	} else {
		s.addInStages()
	}
	s.flush()
	s.runner = nil
	return s.err
}

// addInStages orders a call that needs several batches, so that no batch overwrites a slot
// which a later one has to read as it was.
func (s *Scheduler) addInStages() {
	// The sequences that write no slot go first, while the pool is untouched.
	for n, from := range s.from {
		if s.firstPiece(n).To == pool.None {
			s.addSequence(n, from)
		}
	}
	s.flush()

	// A sequence whose slot another one writes takes its state along, to the first slot that it
	// writes itself. These moves have no tokens, so they share one batch, and can be swaps.
	for n, from := range s.from {
		if first := s.firstPiece(n); first.To != pool.None && first.Saved {
			s.batch.add(Stretch{From: from, To: first.To})
		}
	}
	s.flush()

	// Now no sequence reads a slot that another one writes, so any order will do. The steps go last.
	for n := range s.from {
		if s.Sequence(n).Len > 1 {
			s.addWriter(n)
		}
	}
	s.isEnding = true
	for n := range s.from {
		if s.Sequence(n).Len <= 1 {
			s.addWriter(n)
		}
	}
}

// addWriter adds a sequence if it writes a slot, from wherever its state now is.
func (s *Scheduler) addWriter(n int) {
	switch first := s.firstPiece(n); {
	case first.To == pool.None:
	case first.Saved:
		s.addSequence(n, first.To)
	default:
		s.addSequence(n, s.from[n])
	}
}

// firstPiece returns the tokens of a sequence up to the first slot that it writes, or all of
// them if it writes none.
func (s *Scheduler) firstPiece(n int) (first route.Piece) {
	for first = range s.plan.Pieces(n) {
		break
	}
	return first
}

// addSequence adds all of a sequence, starting from a slot.
func (s *Scheduler) addSequence(n, from int) {
	for piece := range s.plan.Pieces(n) {
		rest := Stretch{Start: s.offsets[n] + piece.Start, Len: piece.Len, From: from, To: piece.To}
		if rest.To == pool.None && rest.Len > s.limit {
			s.flush()
			if s.err == nil {
				s.err = s.runner.runAside(rest)
			}
			return
		}

		// Between batches, the state waits in the slot where the piece will end.
		for rest.Len > s.limit {
			s.add(n, Stretch{Start: rest.Start, Len: s.limit, From: rest.From, To: rest.To})
			rest = Stretch{Start: rest.Start + s.limit, Len: rest.Len - s.limit, From: rest.To, To: rest.To}
		}
		s.add(n, rest)
		from = piece.To
	}
}

// add puts a stretch of sequence n in the batch, or in the next if it does not fit.
func (s *Scheduler) add(n int, stretch Stretch) {
	changesNothing := stretch.Len == 0 && (stretch.To == stretch.From || stretch.To == pool.None)
	if changesNothing {
		return
	}
	if s.batch.Tokens()+stretch.Len > s.limit {
		s.flush()
	}
	if len(s.batch.Starts) > 0 && s.latest == n {
		s.batch.extend(stretch)
	} else {
		s.batch.add(stretch)
	}
	s.latest = n
	s.batch.IsFinal = s.isEnding
}

// flush runs the batch, and starts the next.
func (s *Scheduler) flush() {
	if len(s.batch.Starts) > 0 && s.err == nil {
		s.err = s.runner.runInPlace(&s.batch)
	}
	s.batch.reset()
}
