package tensor

import (
	"errors"
	"fmt"
	"slices"
)

// Slice returns a view of the indices from lo up to hi along an axis.
func (t *Tensor[E]) Slice(axis, lo, hi int) *Tensor[E] {
	inside := 0 <= axis && axis < len(t.shape) && 0 <= lo && lo <= hi && hi <= t.shape[axis]
	if !inside {
		panic(fmt.Sprintf("tensor: slice [%d:%d] of axis %d is outside shape %v", lo, hi, axis, t.shape))
	}
	view := &Tensor[E]{shape: slices.Clone(t.shape), strides: t.strides}
	view.shape[axis] = hi - lo
	if !slices.Contains(view.shape, 0) {
		cutBefore := lo * t.strides[axis]
		cutAfter := (t.shape[axis] - hi) * t.strides[axis]
		view.data = slices.Clip(t.data[cutBefore : len(t.data)-cutAfter])
	}
	return view
}

// Permute returns a view whose axis i is axis axes[i] of t. Permute(1, 0)
// transposes a matrix.
func (t *Tensor[E]) Permute(axes ...int) *Tensor[E] {
	valid := len(axes) == len(t.shape)
	for axis := range t.shape {
		valid = valid && slices.Contains(axes, axis)
	}
	if !valid {
		panic(fmt.Sprintf("tensor: %v is not a permutation of the axes of shape %v", axes, t.shape))
	}
	view := &Tensor[E]{data: t.data, shape: make([]int, len(axes)), strides: make([]int, len(axes))}
	for i, axis := range axes {
		view.shape[i] = t.shape[axis]
		view.strides[i] = t.strides[axis]
	}
	return view
}

// Reshape returns a view of the same elements, in row-major order, with another
// shape. It never copies: axes can always be split, but merged only where they
// are contiguous with each other. Call [Tensor.Contiguous] first otherwise.
func (t *Tensor[E]) Reshape(shape ...int) (*Tensor[E], error) {
	n, err := size(shape)
	if err != nil {
		return nil, err
	}
	if n != t.len() {
		return nil, fmt.Errorf("tensor: cannot reshape %v to %v: the sizes differ", t.shape, shape)
	}
	view := rowMajor(t.data, shape)
	if n == 0 {
		return view, nil
	}

	// A run is some evenly spaced elements of t. Going from the last axis to the first, axes of t
	// join the run until a new axis divides it, and that axis is then cut off the run's fine end.
	runLength, runStride := 1, 1
	oldAxis := len(t.shape) - 1
	for axis, length := range slices.Backward(shape) {
		for ; runLength%length != 0; oldAxis-- {
			switch {
			case t.shape[oldAxis] == 1: // such an axis has no spacing
			case runLength == 1:
				runStride = t.strides[oldAxis]
			case t.strides[oldAxis] != runLength*runStride:
				return nil, errors.New("tensor: cannot reshape this view without a copy; call Contiguous first")
			}
			runLength *= t.shape[oldAxis]
		}
		view.strides[axis] = runStride
		runLength /= length
		runStride *= length
	}
	return view, nil
}

// Contiguous returns t if its elements lie in row-major order with no gaps, and
// such a copy otherwise.
func (t *Tensor[E]) Contiguous() *Tensor[E] {
	if t.isContiguous() {
		return t
	}
	return rowMajor(t.gather(make([]E, 0, t.len()), 0, 0), t.shape)
}

// gather appends the elements that start at offset and span the axes from axis on.
func (t *Tensor[E]) gather(dst []E, axis, offset int) []E {
	length, stride := t.shape[axis], t.strides[axis]
	last := axis == len(t.shape)-1
	if last && stride == 1 {
		return append(dst, t.data[offset:offset+length]...)
	}
	for i := range length {
		if last {
			dst = append(dst, t.data[offset+i*stride])
		} else {
			dst = t.gather(dst, axis+1, offset+i*stride)
		}
	}
	return dst
}

func (t *Tensor[E]) isContiguous() bool {
	if len(t.data) == 0 {
		return true
	}
	rowMajorStride := 1
	for axis, length := range slices.Backward(t.shape) {
		if length > 1 && t.strides[axis] != rowMajorStride {
			return false
		}
		rowMajorStride *= length
	}
	return true
}

// len returns the number of elements. The zero value has none, though its shape is that of a scalar.
func (t *Tensor[E]) len() int {
	if len(t.data) == 0 {
		return 0
	}
	n := 1
	for _, length := range t.shape {
		n *= length
	}
	return n
}
