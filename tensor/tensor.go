// Package tensor provides the strided arrays that linattn computes on, and the
// few operations that a model needs around the attention layer.
//
// # Views
//
// [FromSlice], [Tensor.Slice], [Tensor.Permute] and [Tensor.Reshape] share
// memory with what they are given, so a write through one is seen by all. A
// tensor's shape and strides never change, and any number of goroutines may
// read it at once.
//
// # Errors
//
// A shape that does not fit the data or the other operand is an error. An index
// or axis out of range panics, as it does for a slice.
package tensor

import (
	"fmt"
	"math"
	"slices"
)

// A Tensor is an array of any rank, or a view of one. The zero value holds
// nothing and is not usable; call [New] or [FromSlice].
type Tensor[E Float] struct {
	data           []E // from the first element to the last
	shape, strides []int
}

// New returns a tensor of zeros. It panics if a dimension is negative or the
// size is too large.
func New[E Float](shape ...int) *Tensor[E] {
	n, err := size(shape)
	if err != nil {
		panic(err)
	}
	return rowMajor(make([]E, n), shape)
}

// FromSlice returns a row-major tensor over data, without copying it. The length
// of data must be the product of shape.
func FromSlice[E Float](data []E, shape ...int) (*Tensor[E], error) {
	n, err := size(shape)
	if err != nil {
		return nil, err
	}
	if n != len(data) {
		return nil, fmt.Errorf("tensor: got %d elements, want %d for shape %v", len(data), n, shape)
	}
	return rowMajor(data, shape), nil
}

// size returns the number of elements in shape. An empty tensor still has strides, which count its
// empty axes as 1, so the product of its other axes must not overflow either.
func size(shape []int) (int, error) {
	n := 1
	for _, d := range shape {
		if d < 0 {
			return 0, fmt.Errorf("tensor: shape %v has a negative dimension", shape)
		}
		if d > math.MaxInt/n {
			return 0, fmt.Errorf("tensor: the size of shape %v overflows int", shape)
		}
		n *= max(d, 1)
	}
	if slices.Contains(shape, 0) {
		return 0, nil
	}
	return n, nil
}

// rowMajor returns a tensor over data, whose length must fit the shape.
func rowMajor[E Float](data []E, shape []int) *Tensor[E] {
	t := &Tensor[E]{data: slices.Clip(data), shape: slices.Clone(shape), strides: make([]int, len(shape))}
	stride := 1
	for axis, d := range slices.Backward(shape) {
		t.strides[axis] = stride
		stride *= max(d, 1)
	}
	return t
}

// Shape returns a copy of the dimensions.
func (t *Tensor[E]) Shape() []int { return slices.Clone(t.shape) }

// Rank returns the number of axes.
func (t *Tensor[E]) Rank() int { return len(t.shape) }

// Dim returns the length of an axis.
func (t *Tensor[E]) Dim(axis int) int { return t.shape[axis] }

// Stride returns how many elements of [Tensor.Raw] one step along an axis passes.
func (t *Tensor[E]) Stride(axis int) int { return t.strides[axis] }

// Raw returns the memory from the tensor's first element to its last, for
// libraries that take strides. In a view it may include elements of other views.
func (t *Tensor[E]) Raw() []E { return t.data }

// Data returns the elements in row-major order, without copying them. It panics
// if they do not lie that way; [Tensor.Contiguous] makes sure that they do.
func (t *Tensor[E]) Data() []E {
	if !t.isContiguous() {
		panic("tensor: Data of a view that is not contiguous; call Contiguous first")
	}
	return t.data
}

// At returns the element at an index, which has one entry for each axis.
func (t *Tensor[E]) At(index ...int) E { return t.data[t.offset(index)] }

// Set stores value at an index, which has one entry for each axis.
func (t *Tensor[E]) Set(value E, index ...int) { t.data[t.offset(index)] = value }

// offset returns where in data an element lies. It panics if there is no such element.
func (t *Tensor[E]) offset(index []int) int {
	if len(index) != len(t.shape) {
		panic(t.outside(index))
	}
	var offset int
	for axis, i := range index {
		if i < 0 || i >= t.shape[axis] {
			panic(t.outside(index))
		}
		offset += i * t.strides[axis]
	}
	return offset
}

// outside formats a copy of the index, which keeps the caller's off the heap.
func (t *Tensor[E]) outside(index []int) string {
	return fmt.Sprintf("tensor: index %v is outside shape %v", slices.Clone(index), t.shape)
}
