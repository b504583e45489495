package simd

import (
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A matrix is a window on rows of contiguous elements. It has four words, so
// the compiler keeps it in registers.
type matrix[E any] struct {
	p          *E
	Rows, Cols int
	Stride     int // elements from one row to the next; may be zero or negative
}

// A Mat is a float32 matrix. Its methods return windows on the same memory.
type Mat = matrix[float32]

// halves is a matrix of 16-bit floats.
type halves = matrix[uint16]

// MatOf returns a matrix over data, which must reach to the end of the last row.
func MatOf(data []float32, rows, cols, stride int) Mat {
	if rows > 0 {
		data = data[:(rows-1)*stride+cols]
	}
	return Mat{unsafe.SliceData(data), rows, cols, stride}
}

// RowOf returns data as a matrix of one row.
func RowOf(data []float32) Mat { return Mat{unsafe.SliceData(data), 1, len(data), len(data)} }

// ColumnOf returns data as a matrix of one column.
func ColumnOf(data []float32) Mat { return RowOf(data).Column() }

func (m matrix[E]) at(i, j int) *E {
	return (*E)(unsafe.Add(unsafe.Pointer(m.p), (i*m.Stride+j)*int(unsafe.Sizeof(*m.p))))
}

// Row returns the elements of row i.
func (m matrix[E]) Row(i int) []E { return unsafe.Slice(m.at(i, 0), m.Cols) }

// RowRange returns n rows, from row i, which must exist.
func (m matrix[E]) RowRange(i, n int) matrix[E] { return matrix[E]{m.at(i, 0), n, m.Cols, m.Stride} }

// Top returns the first n rows.
func (m matrix[E]) Top(n int) matrix[E] { return matrix[E]{m.p, n, m.Cols, m.Stride} }

// Columns returns n columns, from column j, which must exist.
func (m matrix[E]) Columns(j, n int) matrix[E] { return matrix[E]{m.at(0, j), m.Rows, n, m.Stride} }

// Reverse returns the rows in reverse order. There must be at least one.
func (m matrix[E]) Reverse() matrix[E] {
	return matrix[E]{m.at(m.Rows-1, 0), m.Rows, m.Cols, -m.Stride}
}

// Repeat returns the first row n times.
func (m matrix[E]) Repeat(n int) matrix[E] { return matrix[E]{m.p, n, m.Cols, 0} }

// Column returns the first row as a column.
func (m matrix[E]) Column() matrix[E] { return matrix[E]{m.p, m.Cols, 1, 1} }

// Split returns row i as a matrix with rows of so many columns.
func (m matrix[E]) Split(i, cols int) matrix[E] {
	return matrix[E]{m.at(i, 0), m.Cols / cols, cols, cols}
}

// longestCall is the most elements that one call of a kernel should visit.
// Assembly cannot be preempted, so a longer call holds up the garbage collector.
const longestCall = 1 << 18

// tooLong reports whether the rows of m need more than one call.
func (m matrix[E]) tooLong() bool {
	return m.Rows > 1 && int64(m.Rows)*int64(m.Cols) > longestCall
}

// halve returns the upper and the lower half of the rows.
func (m matrix[E]) halve() (upper, lower matrix[E]) {
	return m.Top(m.Rows / 2), m.RowRange(m.Rows/2, m.Rows-m.Rows/2)
}

// A factor is a matrix that is read one element at a time, so both of its
// strides are free.
type factor struct {
	p            *float32
	down, across int
}

func (f factor) at(i, j int) *float32 {
	return (*float32)(unsafe.Add(unsafe.Pointer(f.p), 4*(i*f.down+j*f.across)))
}

// floatSize is the size of a float32 in bytes.
const floatSize = 4

// line is the number of float32 values in a cache line.
const line = abi.CacheLine / 4

// A Buffer is reusable scratch memory. The zero value is ready.
type Buffer struct{ data []float32 }

// Floats returns n values of unspecified content that start on a cache line.
// It invalidates what b returned before.
func (b *Buffer) Floats(n int) []float32 {
	if len(b.data) < n {
		b.grow(n)
	}
	return b.data[:n]
}

func (b *Buffer) grow(n int) {
	data := make([]float32, n+line)
	b.data = data[-uintptr(unsafe.Pointer(&data[0]))/4%line:]
}

// Mat is like Floats for a matrix. Rows are an odd number of cache lines apart,
// so that a column spreads over every set of the cache.
func (b *Buffer) Mat(rows, cols int) Mat {
	stride := ((cols+line-1)/line | 1) * line
	return Mat{unsafe.SliceData(b.Floats(rows * stride)), rows, cols, stride}
}
