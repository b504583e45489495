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

	sources []source        // for each sequence
	ends    []pool.Snapshot // where each piece ends, by sequence and then in time
	first   []int           // the index in ends of each sequence's first piece, and then len(ends)
	writes  []pool.Snapshot // the ends that write a slot, by slot
}

// A source is the state that a sequence starts from.
type source struct {
	slot  int // or pool.None
	saved bool
}

// Make plans a route of some sequences through a pool of so many slots.
func (p *Plan) Make(r pool.Route, slots, sequences int, length func(sequence int) int) error {
	if err := check(r, slots, sequences, length); err != nil {
		return fmt.Errorf("%w: %w", pool.ErrRoute, err)
	}
	p.findEnds(r, length)
	if err := p.findWrites(); err != nil {
		return fmt.Errorf("%w: %w", pool.ErrRoute, err)
	}
	p.findSources(r.From)
	return nil
}

// findEnds treats the end of each sequence as one more snapshot, and puts them all in order.
func (p *Plan) findEnds(r pool.Route, length func(sequence int) int) {
	p.ends = append(p.ends[:0], r.Snapshots...)
	for n, to := range r.To {
		p.ends = append(p.ends, pool.Snapshot{Sequence: n, Tokens: length(n), To: to})
	}

	// Among ends at the same token, None sorts last, so that no piece starts from a dropped state.
	slices.SortFunc(p.ends, func(a, b pool.Snapshot) int {
		return cmp.Or(a.Sequence-b.Sequence, a.Tokens-b.Tokens, b.To-a.To)
	})
	p.first = p.first[:0]
	for i, end := range p.ends {
		if startsSequence := end.Sequence == len(p.first); startsSequence {
			p.first = append(p.first, i)
		}
	}
	p.first = append(p.first, len(p.ends))
}

// findWrites returns an error if two ends write the same slot.
func (p *Plan) findWrites() error {
	p.writes = p.writes[:0]
	for _, end := range p.ends {
		if end.To != pool.None {
			p.writes = append(p.writes, end)
		}
	}
	slices.SortFunc(p.writes, func(a, b pool.Snapshot) int { return cmp.Or(a.To-b.To, a.Sequence-b.Sequence) })
	for i := 1; i < len(p.writes); i++ {
		a, b := p.writes[i-1], p.writes[i]
		if a.To == b.To {
			return fmt.Errorf("slot %d is written twice, by sequences %d and %d", a.To, a.Sequence, b.Sequence)
		}
	}
	return nil
}

// findSources finds the slots that must be saved. A slot that only its reader writes needs no
// copy, since that sequence reads it first.
func (p *Plan) findSources(from []int) {
	p.sources = p.sources[:0]
	p.Saved = p.Saved[:0]
	for n, slot := range from {
		writer, written := p.writer(slot)
		saved := written && writer != n
		p.sources = append(p.sources, source{slot: slot, saved: saved})
		if saved {
			p.Saved = append(p.Saved, slot)
		}
	}
	slices.Sort(p.Saved)
	p.Saved = slices.Compact(p.Saved)
}

// writer returns the sequence that writes a slot, if any does.
func (p *Plan) writer(slot int) (sequence int, ok bool) {
	i, ok := slices.BinarySearchFunc(p.writes, slot, func(s pool.Snapshot, slot int) int { return s.To - slot })
	if !ok {
		return 0, false
	}
	return p.writes[i].Sequence, true
}

// Sequences returns how many sequences the plan has.
func (p *Plan) Sequences() int { return len(p.sources) }

// Source returns the slot that a sequence starts from, or pool.None.
func (p *Plan) Source(sequence int) int { return p.sources[sequence].slot }

// Pieces yields the pieces of a sequence, which must run in this order.
func (p *Plan) Pieces(sequence int) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		piece := Piece{From: p.sources[sequence].slot, Saved: p.sources[sequence].saved}
		if piece.Saved {
			piece.From, _ = slices.BinarySearch(p.Saved, piece.From)
		}
		for _, end := range p.ends[p.first[sequence]:p.first[sequence+1]] {
			piece.Len = end.Tokens - piece.Start
			piece.To = end.To
			if !yield(piece) {
				return
			}
			piece = Piece{Start: end.Tokens, From: end.To}
		}
	}
}
