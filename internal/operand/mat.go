package operand

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// BindVectors points o at a matrix with a row for each token, as an operand of shape
// [1,T,heads,width]. A matrix with no columns stands for nil.
func BindVectors(o *Operand, name string, m simd.Mat, width int) {
	*o = Operand{name: name}
	if m.Cols == 0 {
		return
	}
	o.present = true
	o.data = unsafe.Pointer(unsafe.SliceData(m.Row(0)))
	o.elementSize = float32Size
	if m.Rows > 0 {
		o.bytes = uintptr((m.Rows-1)*m.Stride+m.Cols) * float32Size
	}
	o.rank = MaxRank
	o.shape = [MaxRank]int{1, m.Rows, m.Cols / width, width}
	o.stride = [MaxRank]int{m.Rows * m.Stride, m.Stride, width, 1}
}

// BindScalars is like [BindVectors] for an operand of shape [1,T,heads].
func BindScalars(o *Operand, name string, m simd.Mat) {
	BindVectors(o, name, m, 1)
	if o.present {
		o.rank--
		o.stride[o.rank] = 0
	}
}
