package block

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// States is one mixer's pool, with a slot for each request.
type States struct {
	shape    Shape
	operator *tensor.Tensor[float32] // [slots,H,K,V]
	history  *tensor.Tensor[float32] // [slots,W-1,C], the convolution's last inputs
}

// NewStates returns a pool of zeros. It panics if slots is negative.
func NewStates(s Shape, slots int) *States {
	return &States{
		shape:    s,
		operator: tensor.New[float32](slots, s.Heads, s.KeyWidth, s.ValueWidth),
		history:  tensor.New[float32](slots, s.pastTokens(), s.ConvChannels),
	}
}

// Shape returns the shape of the mixer that the pool was made for.
func (s *States) Shape() Shape { return s.shape }

// Slots returns the number of slots.
func (s *States) Slots() int { return s.operator.Dim(0) }

// A slotPart is one of the tensors of a slot, under the name that it is saved with.
type slotPart struct {
	name string
	*tensor.Tensor[float32]
}

// parts returns views of a slot. Each keeps a first axis of length 1.
func (s *States) parts(slot int) []slotPart {
	return []slotPart{
		{"state", s.operator.Slice(0, slot, slot+1)},
		{"history", s.history.Slice(0, slot, slot+1)},
	}
}

// Fork returns a new pool whose only slot is a copy of one in s, or zeros for [pool.None].
func (s *States) Fork(slot int) *States {
	fork := NewStates(s.shape, 1)
	if slot != pool.None {
		fork.copySlot(0, s, slot)
	}
	return fork
}

func (s *States) copySlot(to int, source *States, from int) {
	sources := source.parts(from)
	for i, part := range s.parts(to) {
		copy(part.Data(), sources[i].Data())
	}
}

// IsFinite reports whether a slot is free of NaN and Inf.
func (s *States) IsFinite(slot int) bool {
	for _, part := range s.parts(slot) {
		if slices.ContainsFunc(part.Data(), notFinite) {
			return false
		}
	}
	return true
}

// Export returns the tensors of a slot by name, for saving. They share the slot's memory.
func (s *States) Export(slot int) map[string]safetensors.Entry {
	tensors := map[string]safetensors.Entry{}
	for _, part := range s.parts(slot) {
		tensors[part.name] = safetensors.FromTensor(part.Tensor)
	}
	return tensors
}

// Import sets a slot from the tensors of [States.Export], or leaves it as it was.
func (s *States) Import(slot int, tensors map[string]safetensors.Entry) error {
	staged := NewStates(s.shape, 1)
	for _, part := range staged.parts(0) {
		entry := tensors[part.name]
		if entry.Type != safetensors.F32 || !slices.Equal(entry.Shape, part.Shape()) {
			return fmt.Errorf("%w: the saved %s is %.20s %v, want F32 %v",
				operand.ErrShape, part.name, entry.Type.Printable(), entry.Shape, part.Shape())
		}
		saved, err := safetensors.Load[float32](entry)
		if err != nil {
			return fmt.Errorf("the saved %s %w", part.name, err)
		}
		copy(part.Data(), saved.Data())
	}
	s.copySlot(slot, staged, 0)
	return nil
}
