package block

import (
	"slices"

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
func (s *States) IsFinite(slot int) bool { return !s.contains(slot, notFinite) }

// IsLarge reports whether a slot has an element so large that even tokens within
// [Loader.SafeNorm] might overflow.
func (s *States) IsLarge(slot int) bool {
	return s.contains(slot, func(x float32) bool { return notFinite(x) || max(x, -x) > largestSafeValue })
}

func (s *States) contains(slot int, matches func(float32) bool) bool {
	for _, part := range s.parts(slot) {
		if slices.ContainsFunc(part.Data(), matches) {
			return true
		}
	}
	return false
}
