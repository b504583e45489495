package slots

import (
	"iter"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

// A Batch is the share of a call that one pass runs. Its sequences are stretches of the call's.
type Batch struct {
	Offsets []int // of its sequences, among its own tokens
	Starts  []int // of its sequences, among the call's tokens
	Route   pool.Route

	// IsFinal says that the batch is the whole call, or has some of the steps that end it.
	IsFinal bool
}

// Tokens returns the number of tokens in the batch.
func (b *Batch) Tokens() int { return b.Offsets[len(b.Offsets)-1] }

// Length returns the number of tokens in a sequence.
func (b *Batch) Length(n int) int { return b.Offsets[n+1] - b.Offsets[n] }

// Rows takes a matrix with a row for each of the batch's tokens. For each sequence that has
// tokens, it yields where they start in the call, and their rows of the matrix.
func (b *Batch) Rows(m simd.Mat) iter.Seq2[int, simd.Mat] {
	return func(yield func(int, simd.Mat) bool) {
		for n, start := range b.Starts {
			if b.Length(n) > 0 && !yield(start, m.RowRange(b.Offsets[n], b.Length(n))) {
				return
			}
		}
	}
}

// writtenSlots yields each slot that the route writes.
func (b *Batch) writtenSlots() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, slot := range b.Route.To {
			if slot != pool.None && !yield(slot) {
				return
			}
		}
		for _, snapshot := range b.Route.Snapshots {
			if !yield(snapshot.To) {
				return
			}
		}
	}
}

// reset empties the batch, and keeps its memory.
func (b *Batch) reset() {
	b.Offsets = append(b.Offsets[:0], 0)
	b.Starts = b.Starts[:0]
	b.Route.From = b.Route.From[:0]
	b.Route.To = b.Route.To[:0]
	b.Route.Snapshots = b.Route.Snapshots[:0]
	b.IsFinal = false
}

// A Stretch is some consecutive tokens of one sequence, and the slots that they go between.
type Stretch struct {
	Start, Len int // among the call's tokens
	From, To   int
}

// batches yields the stretch in batches of at most limit tokens, which run in place in the
// only slot of a fork.
func (s Stretch) batches(limit int) iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		var b Batch
		for done := 0; done < s.Len; done += limit {
			b.reset()
			b.add(Stretch{Start: s.Start + done, Len: min(limit, s.Len-done), From: 0, To: 0})
			if !yield(&b) {
				return
			}
		}
	}
}

// add appends a stretch as a new sequence.
func (b *Batch) add(s Stretch) {
	b.Offsets = append(b.Offsets, b.Tokens()+s.Len)
	b.Starts = append(b.Starts, s.Start)
	b.Route.From = append(b.Route.From, s.From)
	b.Route.To = append(b.Route.To, s.To)
}

// extend appends a stretch to the last sequence, whose end so far becomes a snapshot.
func (b *Batch) extend(s Stretch) {
	last := len(b.Starts) - 1
	snapshot := pool.Snapshot{Sequence: last, Tokens: b.Length(last), To: b.Route.To[last]}
	b.Route.Snapshots = append(b.Route.Snapshots, snapshot)
	b.Route.To[last] = s.To
	b.Offsets[last+1] += s.Len
}
