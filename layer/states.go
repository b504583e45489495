package layer

import (
	"io"

	"github.com/linattn/linattn/internal/slots"
)

// States is a pool with a slot for each request: the operator's states and the convolution's.
type States struct{ pool *slots.Pool }

// NewStates returns a pool of zeros. It panics if the number of slots is negative.
func (l *Layer) NewStates(count int) *States {
	if !l.isLoaded() {
		return new(States) // every use of it is an error
	}
	format := slots.Format{Name: slots.LayerFormat, Identity: l.mixer.Identity}
	return &States{pool: slots.NewPool(&l.mixer.Layout, format, count)}
}

// slots returns the pool, which is nil if s is nil or zero.
func (s *States) slots() *slots.Pool {
	if s == nil {
		return nil
	}
	return s.pool
}

// Save writes one slot as a safetensors file, with a checksum and the identity of the layer
// that made the pool. docs/layers.md has the format.
func (s *States) Save(w io.Writer, slot int) error { return named(s.slots().Save(w, slot)) }

// Restore sets a slot to one that [States.Save] wrote, which then continues with the same
// bits. It reads nothing past the end of that slot, so several can share a stream.
//
// A file that is truncated, damaged or from other weights is an error, and leaves the slot
// as it was.
func (s *States) Restore(r io.Reader, slot int) error { return named(s.slots().Restore(r, slot)) }
