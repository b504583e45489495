package model

import (
	"errors"
	"fmt"
	"io"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/pool"
)

// States is a pool with a slot for each request. A slot holds the recurrent layers' states, which
// have a fixed size, and the softmax layers' keys and values, which grow. Forks and snapshots share
// the latter. Only one call at a time may use a pool.
type States struct {
	slots *block.Slots
	model *Model
}

// NewStates returns a pool of empty slots. It panics if slots is negative.
func (m *Model) NewStates(slots int) *States {
	if !m.isLoaded() {
		return new(States) // every use of it is an error
	}
	return &States{slots: m.blocks.NewSlots(slots), model: m}
}

func (s *States) isMade() bool { return s != nil && s.slots != nil }

func (s *States) checkSlot(slot int) error {
	if !s.isMade() {
		return errors.New("the States are nil or zero, want them from NewStates of a loaded model")
	}
	if slot < 0 || slot >= s.slots.Count() {
		return fmt.Errorf("%w: slot is %d, want one of the pool's %d slots", pool.ErrRoute, slot, s.slots.Count())
	}
	return nil
}

// Len returns how many tokens a slot has seen, or 0 if the pool has no such slot.
func (s *States) Len(slot int) int {
	if s.checkSlot(slot) != nil {
		return 0
	}
	return s.slots.Tokens(slot)
}

// Free empties a slot, and lets go of the keys and values that no other slot shares.
func (s *States) Free(slot int) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	s.slots.Clear(slot)
	return nil
}

func (s *States) label() checkpoint.SlotLabel {
	return checkpoint.SlotLabel{Format: "linattn.model", Version: "1", Weights: s.model.identity}
}

// Save writes one slot, with its keys and values, as a safetensors file. That has a checksum and the
// identity of the model, but not the tokens themselves. docs/models.md has the format.
func (s *States) Save(w io.Writer, slot int) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	return named(checkpoint.WriteSlot(w, s.label(), s.slots.Export(slot)))
}

// Restore sets a slot to one that [States.Save] wrote, which then continues with the same bits if
// the precision is the same. It reads nothing past the end of that slot, so several can share a stream.
//
// A file that is truncated, damaged or from another model is an error, and leaves the slot as it was.
func (s *States) Restore(r io.Reader, slot int) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	return named(s.slots.Restore(r, s.label(), slot))
}
