package model

import (
	"errors"
	"fmt"

	"github.com/linattn/linattn/internal/block"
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
