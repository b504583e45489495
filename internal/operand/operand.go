// Package operand binds the tensors that a call is given, whatever their element type, and
// checks their shapes, their values and their overlaps. It does no arithmetic, so the
// kernels and the float64 reference share it.
package operand

import (
	"slices"
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// MaxRank is the most axes that an operand can have.
const MaxRank = 4

const float32Size, float64Size = 4, 8

// An Operand is a tensor argument with its element type hidden. The zero value stands for nil.
type Operand struct {
	name        string // in errors
	present     bool
	data        unsafe.Pointer
	bytes       uintptr // from the first element to the end of the last
	elementSize int     // in bytes
	format      simd.Format
	rank        int

	// Axes past the rank have length 1. Strides count elements.
	shape, stride [MaxRank]int
}

// Bind points o at t, which may be nil. Errors will call it name.
func Bind[E tensor.Float](o *Operand, name string, t *tensor.Tensor[E]) {
	*o = Operand{name: name}
	if t == nil {
		return
	}
	var element E
	data := t.Raw()
	o.present = true
	o.data = unsafe.Pointer(unsafe.SliceData(data))
	o.elementSize = int(unsafe.Sizeof(element))
	o.bytes = uintptr(len(data)) * unsafe.Sizeof(element)
	o.rank = t.Rank()
	o.shape = [MaxRank]int{1, 1, 1, 1}
	for axis := range min(o.rank, MaxRank) {
		o.shape[axis] = t.Dim(axis)
		o.stride[axis] = t.Stride(axis)
	}
	switch any(element).(type) {
	case tensor.BFloat16:
		o.format = simd.BFloat16
	case tensor.Float16:
		o.format = simd.Float16
	}
}

// Name returns what errors call the operand.
func (o *Operand) Name() string { return o.name }

// Present reports whether the tensor is not nil.
func (o *Operand) Present() bool { return o.present }

// Rank returns the number of axes.
func (o *Operand) Rank() int { return o.rank }

// Dim returns the length of an axis, or 1 past the last.
func (o *Operand) Dim(axis int) int { return o.shape[axis] }

// Stride returns how many elements one step along an axis passes.
func (o *Operand) Stride(axis int) int { return o.stride[axis] }

// Float32 returns o itself if it is float32. Otherwise it returns [Operand.ScratchLike].
func (o *Operand) Float32(scratch *simd.Buffer) Operand {
	if o.format == simd.Float32 {
		return *o
	}
	return o.ScratchLike(scratch)
}

// ScratchLike returns a contiguous float32 operand in scratch that has the shape of o, and
// whose content is unspecified.
func (o *Operand) ScratchLike(scratch *simd.Buffer) Operand {
	wide := *o
	elements := 1
	for axis, length := range slices.Backward(o.shape[:]) {
		wide.stride[axis] = elements
		elements *= length
	}
	wide.data = unsafe.Pointer(unsafe.SliceData(scratch.Floats(elements)))
	wide.format = simd.Float32
	wide.elementSize = float32Size
	return wide
}

// FirstColumns returns o with its last axis cut to some length. It must have four axes, or be nil.
func (o *Operand) FirstColumns(n int) Operand {
	cut := *o
	cut.shape[MaxRank-1] = n
	return cut
}

// at returns the address of the element at an index of the first three axes.
func (o *Operand) at(i, j, k int) unsafe.Pointer {
	offset := i*o.stride[0] + j*o.stride[1] + k*o.stride[2]
	return unsafe.Add(o.data, offset*o.elementSize)
}

// A Sequence is a run of tokens that share a state, in an operand of shape [B,T,·,·].
type Sequence struct{ Batch, Start, Len int }

// Tokens returns one head of a sequence in a [B,T,H,·] operand, with a row for each token.
// The view is absent if o is nil or the sequence is empty.
func (o *Operand) Tokens(s Sequence, head int) simd.View {
	if !o.present || s.Len == 0 {
		return simd.View{}
	}
	first := o.at(s.Batch, s.Start, head)
	return simd.ViewOf(first, o.format, s.Len, o.shape[3], o.stride[1], o.stride[3])
}

// Heads returns the first token of a sequence in a [B,T,H,·] operand, with a row for each of n
// heads. Those start at first, and lie a step apart. o must not be nil.
func (o *Operand) Heads(s Sequence, first, step, n int) simd.View {
	return simd.ViewOf(o.at(s.Batch, s.Start, first), o.format, n, o.shape[3], step*o.stride[2], o.stride[3])
}

// Matrix returns what o holds at an index of its first two axes: a matrix, or a single row
// if o has three axes. The view is absent if o is nil.
func (o *Operand) Matrix(i, j int) simd.View {
	if !o.present {
		return simd.View{}
	}
	if o.rank == 3 {
		return simd.ViewOf(o.at(i, j, 0), o.format, 1, o.shape[2], 0, o.stride[2])
	}
	return simd.ViewOf(o.at(i, j, 0), o.format, o.shape[2], o.shape[3], o.stride[2], o.stride[3])
}

// Last returns the last two axes of o, at index i of the first if it has three.
// The view is absent if o is nil or has no elements.
func (o *Operand) Last(i int) simd.View {
	if o.bytes == 0 {
		return simd.View{}
	}
	rows, cols := o.rank-2, o.rank-1
	return simd.ViewOf(o.at(i, 0, 0), o.format, o.shape[rows], o.shape[cols], o.stride[rows], o.stride[cols])
}

// Scalar returns an element of a float32 operand of up to three axes, or 0 if o is nil.
func (o *Operand) Scalar(i, j, k int) float32 {
	if !o.present {
		return 0
	}
	return *(*float32)(o.at(i, j, k))
}

// SetScalar sets an element of a float32 operand that has one axis.
func (o *Operand) SetScalar(i int, value float32) { *(*float32)(o.at(i, 0, 0)) = value }
