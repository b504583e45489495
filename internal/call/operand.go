// Package call describes and checks the arguments of a linear attention call,
// whatever their element type. It does no arithmetic, so the kernels and the
// float64 reference share it.
package call

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

const maxRank = 4

// An Operand is a tensor argument. The zero value stands for nil.
type Operand struct {
	name          string
	present       bool
	p             unsafe.Pointer
	bytes         uintptr // from the first element to the end of the last
	size          int     // of an element
	format        simd.Format
	rank          int
	shape, stride [maxRank]int // axes past the rank have length 1
}

// Bind points o at t, which may be nil. Errors will call it name.
func Bind[E tensor.Float](o *Operand, name string, t *tensor.Tensor[E]) {
	*o = Operand{name: name}
	if t == nil {
		return
	}
	var element E
	data := t.Raw()
	o.present, o.p, o.rank = true, unsafe.Pointer(unsafe.SliceData(data)), t.Rank()
	o.size, o.bytes = int(unsafe.Sizeof(element)), uintptr(len(data))*unsafe.Sizeof(element)
	o.shape = [maxRank]int{1, 1, 1, 1}
	for axis := range min(o.rank, maxRank) {
		o.shape[axis], o.stride[axis] = t.Dim(axis), t.Stride(axis)
	}
	switch any(element).(type) {
	case tensor.BFloat16:
		o.format = simd.BFloat16
	case tensor.Float16:
		o.format = simd.Float16
	}
}

// Present reports whether the tensor is not nil.
func (o *Operand) Present() bool { return o.present }

// Dim returns the length of an axis, or 1 past the last.
func (o *Operand) Dim(axis int) int { return o.shape[axis] }

// Stride returns how many elements one step along an axis passes.
func (o *Operand) Stride(axis int) int { return o.stride[axis] }

// Float32 returns o itself if it is float32, and otherwise a contiguous float32
// operand of its shape in scratch.
func (o *Operand) Float32(scratch *simd.Buffer) Operand {
	wide := *o
	if o.format != simd.Float32 {
		n := 1
		for axis := maxRank - 1; axis >= 0; axis-- {
			wide.stride[axis], n = n, n*o.shape[axis]
		}
		wide.p, wide.format, wide.size = unsafe.Pointer(unsafe.SliceData(scratch.Floats(n))), simd.Float32, 4
	}
	return wide
}

func (o *Operand) at(i, j, k int) unsafe.Pointer {
	return unsafe.Add(o.p, (i*o.stride[0]+j*o.stride[1]+k*o.stride[2])*o.size)
}

// The views below are absent if o is nil or they would be empty.

// Tokens returns one head of a sequence in a [B,T,H,·] operand, a row for each token.
func (o *Operand) Tokens(s Sequence, head int) simd.View {
	if !o.present || s.Len == 0 {
		return simd.View{}
	}
	return simd.ViewOf(o.at(s.Batch, s.Start, head), o.format, s.Len, o.shape[3], o.stride[1], o.stride[3])
}

// Matrix returns the last two axes of o at an index of the first two.
func (o *Operand) Matrix(i, j int) simd.View {
	if !o.present {
		return simd.View{}
	}
	if o.rank == 3 {
		return simd.ViewOf(o.at(i, j, 0), o.format, 1, o.shape[2], 0, o.stride[2])
	}
	return simd.ViewOf(o.at(i, j, 0), o.format, o.shape[2], o.shape[3], o.stride[2], o.stride[3])
}

// Last returns the last two axes of an operand with two, or with three at an index of the first.
func (o *Operand) Last(i int) simd.View {
	if o.bytes == 0 {
		return simd.View{}
	}
	axis := o.rank - 2
	return simd.ViewOf(o.at(i, 0, 0), o.format, o.shape[axis], o.shape[axis+1], o.stride[axis], o.stride[axis+1])
}

// Scalar returns an element of a float32 operand of up to three axes, or 0 if o is nil.
func (o *Operand) Scalar(i, j, k int) float32 {
	if !o.present {
		return 0
	}
	return *(*float32)(o.at(i, j, k))
}
