package model

import (
	"io"

	"github.com/linattn/linattn/internal/slots"
)

// States is a pool with a slot for each request. A slot holds the recurrent layers' states, which
// have a fixed size, and the softmax layers' keys and values, which grow. Forks and snapshots share
// the latter. Only one call at a time may use a pool.
type States struct {
	pool  *slots.Pool
	model *Model
}

// NewStates returns a pool of empty slots. It panics if their number is negative.
func (m *Model) NewStates(count int) *States {
	if !m.isLoaded() {
		return new(States) // every use of it is an error
	}
	format := slots.Format{Name: slots.ModelFormat, Identity: m.loaded.Identity}
	return &States{pool: slots.NewPool(&m.loaded.Layout, format, count), model: m}
}

// slots returns the pool, which is nil if s is nil or zero.
func (s *States) slots() *slots.Pool {
	if s == nil {
		return nil
	}
	return s.pool
}

func (s *States) checkSlot(slot int) error { return s.slots().Check(slot) }

// Len returns how many tokens a slot has seen, or 0 if the pool has no such slot.
func (s *States) Len(slot int) int {
	if s.checkSlot(slot) != nil {
		return 0
	}
	return s.pool.Tokens(slot)
}

// Free empties a slot, and lets go of the keys and values that no other slot shares.
func (s *States) Free(slot int) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	s.pool.Clear(slot)
	return nil
}

// Bytes returns the memory that the slots take, and what their snapshots take beyond that. Keys and values
// that several of them share count once.
func (s *States) Bytes() (ofSlots, ofSnapshots int64) {
	if s.slots() == nil {
		return 0, 0
	}
	return s.pool.Bytes()
}

// SlotBytes returns the memory of a slot that has seen so many tokens, and shares none of them.
func (m *Model) SlotBytes(tokens int) int64 {
	if !m.isLoaded() {
		return 0
	}
	return m.loaded.Layout.SlotBytes(max(tokens, 0))
}

// Save writes one slot, with its keys and values, as a safetensors file. That has a checksum and the
// identity of the model, but not the tokens themselves. docs/models.md has the format.
func (s *States) Save(w io.Writer, slot int) error { return named(s.slots().Save(w, slot)) }

// Restore sets a slot to one that [States.Save] wrote, which then continues with the same bits if
// the precision is the same. It reads nothing past the end of that slot, so several can share a stream.
//
// A file that is truncated, damaged or from another model is an error, and leaves the slot as it was.
func (s *States) Restore(r io.Reader, slot int) error { return named(s.slots().Restore(r, slot)) }
