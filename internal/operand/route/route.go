// Package route checks a [pool.Route], and cuts each sequence into pieces that
// go from one state to another and can run beside every other sequence's.
package route

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/linattn/linattn/pool"
)

// A Piece is a run of a sequence's tokens, with no snapshot inside it.
type Piece struct {
	Start, Len int  // counted from the sequence's first token
	From, To   int  // slots, or pool.None
	Saved      bool // From is an index into [Plan.Saved] instead
}

// A Plan is a checked route. It keeps no reference to it, and reuses its memory.
type Plan struct {
	// Saved lists the slots that one sequence reads and another writes. The caller
	// must copy them before it writes any.
	Saved []int

	from   []int
	saved  []bool
	ends   []pool.Snapshot // of every piece, by sequence and then in time
	first  []int           // where each sequence's are in ends, and then their number
	writes []pool.Snapshot // by slot
}

// Make plans a route of some sequences through a pool of so many slots.
func (p *Plan) Make(r pool.Route, slots, sequences int, length func(sequence int) int) error {
	if err := check(r, slots, sequences, length); err != nil {
		return fmt.Errorf("%w: %w", pool.ErrRoute, err)
	}
	p.ends = append(p.ends[:0], r.Snapshots...)
	for n, to := range r.To {
		p.ends = append(p.ends, pool.Snapshot{Sequence: n, Tokens: length(n), To: to})
	}

	p.writes = slices.DeleteFunc(append(p.writes[:0], p.ends...), func(s pool.Snapshot) bool { return s.To == pool.None })
	slices.SortFunc(p.writes, func(a, b pool.Snapshot) int { return cmp.Or(a.To-b.To, a.Sequence-b.Sequence) })
	for i := 1; i < len(p.writes); i++ {
		if a, b := p.writes[i-1], p.writes[i]; a.To == b.To {
			return fmt.Errorf("%w: slot %d is written twice, by sequences %d and %d", pool.ErrRoute, a.To, a.Sequence, b.Sequence)
		}
	}

	// None sorts last, so that no piece starts from a state that was dropped.
	slices.SortFunc(p.ends, func(a, b pool.Snapshot) int { return cmp.Or(a.Sequence-b.Sequence, a.Tokens-b.Tokens, b.To-a.To) })
	p.first = p.first[:0]
	for i, end := range p.ends {
		if end.Sequence == len(p.first) {
			p.first = append(p.first, i)
		}
	}
	p.first = append(p.first, len(p.ends))
	p.findSaved(r.From)
	return nil
}

func check(r pool.Route, slots, sequences int, length func(int) int) error {
	for i, list := range [...][]int{r.From, r.To} {
		name := [...]string{"From", "To"}[i]
		if len(list) != sequences {
			return fmt.Errorf("%s has %d slots, want one for each of the %d sequences", name, len(list), sequences)
		}
		for n, slot := range list {
			if slot < pool.None || slot >= slots {
				return fmt.Errorf("%s[%d] is %d, want None or one of the pool's %d slots", name, n, slot, slots)
			}
		}
	}
	for i, s := range r.Snapshots {
		switch {
		case s.Sequence < 0 || s.Sequence >= sequences:
			return fmt.Errorf("Snapshots[%d].Sequence is %d, want one of the %d sequences", i, s.Sequence, sequences)
		case s.Tokens < 0 || s.Tokens > length(s.Sequence):
			return fmt.Errorf("Snapshots[%d].Tokens is %d, want 0 to the %d tokens of sequence %d", i, s.Tokens, length(s.Sequence), s.Sequence)
		case s.To < 0 || s.To >= slots:
			return fmt.Errorf("Snapshots[%d].To is %d, want one of the pool's %d slots", i, s.To, slots)
		}
	}
	return nil
}

// findSaved needs no copy of a slot that only its reader writes, since that reads first.
func (p *Plan) findSaved(from []int) {
	p.Saved = p.Saved[:0]
	for n, slot := range from {
		if writer, ok := p.writer(slot); ok && writer != n {
			p.Saved = append(p.Saved, slot)
		}
	}
	slices.Sort(p.Saved)
	p.Saved = slices.Compact(p.Saved)

	p.from, p.saved = p.from[:0], p.saved[:0]
	for n, slot := range from {
		writer, written := p.writer(slot)
		saved := written && writer != n
		if saved {
			slot, _ = slices.BinarySearch(p.Saved, slot)
		}
		p.from, p.saved = append(p.from, slot), append(p.saved, saved)
	}
}

func (p *Plan) writer(slot int) (sequence int, ok bool) {
	i, ok := slices.BinarySearchFunc(p.writes, slot, func(s pool.Snapshot, slot int) int { return s.To - slot })
	if !ok {
		return 0, false
	}
	return p.writes[i].Sequence, true
}

// Sequences returns how many sequences the plan has.
func (p *Plan) Sequences() int { return len(p.from) }

// Source returns the slot that a sequence starts from, or pool.None.
func (p *Plan) Source(sequence int) int {
	if p.saved[sequence] {
		return p.Saved[p.from[sequence]]
	}
	return p.from[sequence]
}

// Pieces yields the pieces of a sequence, which must run in this order.
func (p *Plan) Pieces(sequence int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		piece := Piece{From: p.from[sequence], Saved: p.saved[sequence]}
		for _, end := range p.ends[p.first[sequence]:p.first[sequence+1]] {
			if piece.Len, piece.To = end.Tokens-piece.Start, end.To; !yield(piece) {
				return
			}
			piece = Piece{Start: end.Tokens, From: end.To}
		}
	}
}
