package tensor

import (
	"errors"
	"fmt"
	"slices"
)

// Slice returns a view of the indices from lo up to hi along an axis.
func (t *Tensor[E]) Slice(axis, lo, hi int) *Tensor[E] {
	if axis < 0 || axis >= len(t.shape) || lo < 0 || lo > hi || hi > t.shape[axis] {
		panic(fmt.Sprintf("tensor: slice [%d:%d] of axis %d is outside shape %v", lo, hi, axis, t.shape))
	}
	view := &Tensor[E]{shape: slices.Clone(t.shape), strides: t.strides}
	view.shape[axis] = hi - lo
	if !slices.Contains(view.shape, 0) {
		stride := t.strides[axis]
		view.data = slices.Clip(t.data[lo*stride : len(t.data)-(t.shape[axis]-hi)*stride])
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
	view := &Tensor[E]{t.data, make([]int, len(axes)), make([]int, len(axes))}
	for i, axis := range axes {
		view.shape[i], view.strides[i] = t.shape[axis], t.strides[axis]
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
	// From the last axis, cut the new axes out of the evenly spaced runs of t.
	run, stride, next := 1, 1, len(t.shape)-1
	for axis, d := range slices.Backward(shape) {
		for ; run%d != 0; next-- {
			switch {
			case t.shape[next] == 1:
			case run == 1:
				stride = t.strides[next]
			case t.strides[next] != run*stride:
				return nil, errors.New("tensor: cannot reshape this view without a copy; call Contiguous first")
			}
			run *= t.shape[next]
		}
		view.strides[axis] = stride
		run, stride = run/d, stride*d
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
	n, stride, last := t.shape[axis], t.strides[axis], axis == len(t.shape)-1
	if last && stride == 1 {
		return append(dst, t.data[offset:offset+n]...)
	}
	for i := range n {
		if last {
			dst = append(dst, t.data[offset+i*stride])
		} else {
			dst = t.gather(dst, axis+1, offset+i*stride)
		}
	}
	return dst
}

func (t *Tensor[E]) isContiguous() bool {
	want := 1
	for axis, d := range slices.Backward(t.shape) {
		if d > 1 && t.strides[axis] != want {
			return len(t.data) == 0
		}
		want *= d
	}
	return true
}

func (t *Tensor[E]) len() int {
	n := min(len(t.data), 1)
	for _, d := range t.shape {
		n *= d
	}
	return n
}
