package operand

import (
	"fmt"
	"slices"
)

// Any stands for an axis of any length in [Operand.Require].
const Any = -1

// HasShape reports whether o has exactly this shape.
func (o *Operand) HasShape(shape ...int) bool {
	return o.rank == len(shape) && slices.Equal(o.shape[:o.rank], shape)
}

// DropAxis removes an axis of length 1.
func (o *Operand) DropAxis(axis int) {
	copy(o.shape[axis:], o.shape[axis+1:])
	copy(o.stride[axis:], o.stride[axis+1:])
	o.shape[MaxRank-1], o.stride[MaxRank-1] = 1, 0
	o.rank--
}

// Require returns an error unless o is present with this shape. The error explains the shape
// with axes, which names them.
func (o *Operand) Require(axes string, shape ...int) error {
	if o.rank != len(shape) {
		return o.Mismatch(axes)
	}
	want := o.shape
	for axis, length := range shape {
		if length != Any {
			want[axis] = length
		}
	}
	return o.Allow(axes, want[:len(shape)]...)
}

// Allow returns an error if o is present with another shape. The error explains the shape
// with meaning.
func (o *Operand) Allow(meaning string, shape ...int) error {
	if !o.present || o.HasShape(shape...) {
		return nil
	}
	// Formatting a copy keeps the caller's shape off the heap when there is no error.
	return o.Mismatch(fmt.Sprintf("%v = %s", slices.Clone(shape), meaning))
}

// AllowLike returns an error if o is present, and not shaped like the other operand.
func (o *Operand) AllowLike(meaning string, other *Operand) error {
	return o.Allow(meaning, other.shape[:other.rank]...)
}

// Mismatch returns an error that says what shape o has, and what was wanted instead.
func (o *Operand) Mismatch(want string) error {
	var got string
	switch {
	case !o.present:
		got = "is nil"
	case o.rank == 0 && o.bytes == 0:
		got = "is a zero-value tensor"
	case o.rank > MaxRank:
		got = fmt.Sprintf("has %d axes", o.rank)
	default:
		got = fmt.Sprint("has shape ", slices.Clone(o.shape[:o.rank]))
	}
	return fmt.Errorf("%w: %s %s, want %s", ErrShape, o.name, got, want)
}

// Index returns the index of the element at an offset in a contiguous tensor of some shape.
func Index(shape []int, offset int) []int {
	index := make([]int, len(shape))
	for axis, length := range slices.Backward(shape) {
		index[axis] = offset % length
		offset /= length
	}
	return index
}
