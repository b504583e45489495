package layer

import (
	"errors"
	"fmt"
	"io"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/pool"
)

// States is a pool with a slot for each request: the operator's states and the convolution's.
type States struct {
	*contents // It is a pointer so that a States stays comparable.
}

type contents struct {
	pool  *block.States
	label checkpoint.SlotLabel

	// large marks the slots in which huge tokens have left values that can make ordinary ones overflow.
	large []bool
}

// NewStates returns a pool of zeros. It panics if slots is negative.
func (l *Layer) NewStates(slots int) *States {
	if !l.isLoaded() {
		return new(States) // every use of it is an error
	}
	return &States{&contents{
		pool:  block.NewStates(l.shape, slots),
		label: checkpoint.SlotLabel{Format: "linattn.layer", Version: "1", Weights: l.identity},
		large: make([]bool, slots),
	}}
}

func (s *States) isMade() bool { return s != nil && s.contents != nil }

func (s *States) checkSlot(slot int) error {
	if !s.isMade() {
		return errors.New("the States are nil or zero, want them from NewStates of a loaded layer")
	}
	if slot < 0 || slot >= s.pool.Slots() {
		return fmt.Errorf("%w: slot is %d, want one of the pool's %d slots", pool.ErrRoute, slot, s.pool.Slots())
	}
	return nil
}

// Save writes one slot as a safetensors file, with a checksum and the identity of the layer
// that made the pool. docs/layers.md has the format.
func (s *States) Save(w io.Writer, slot int) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	return named(checkpoint.WriteSlot(w, s.label, s.pool.Export(slot)))
}

// Restore sets a slot to one that [States.Save] wrote, which then continues with the same
// bits. It reads nothing past the end of that slot, so several can share a stream.
//
// A file that is truncated, damaged or from other weights is an error, and leaves the slot
// as it was.
func (s *States) Restore(r io.Reader, slot int) error {
	if err := s.checkSlot(slot); err != nil {
		return named(err)
	}
	if err := s.pool.Restore(r, s.label, slot); err != nil {
		return named(err)
	}
	s.large[slot] = s.pool.IsLarge(slot)
	return nil
}
