package simd

import "unsafe"

// A matrix is a window on rows of contiguous elements. It has four words, so
// the compiler keeps it in registers.
type matrix[E any] struct {
	p          *E
	Rows, Cols int
	Stride     int // The elements from one row to the next. It may be zero or negative.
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
	return Mat{p: unsafe.SliceData(data), Rows: rows, Cols: cols, Stride: stride}
}

// RowOf returns data as a matrix of one row.
func RowOf(data []float32) Mat {
	return Mat{p: unsafe.SliceData(data), Rows: 1, Cols: len(data), Stride: len(data)}
}

// ColumnOf returns data as a matrix of one column.
func ColumnOf(data []float32) Mat { return RowOf(data).Column() }

// at returns the address of an element.
func (m matrix[E]) at(i, j int) *E {
	return (*E)(unsafe.Add(unsafe.Pointer(m.p), (i*m.Stride+j)*int(unsafe.Sizeof(*m.p))))
}

// Row returns the elements of row i.
func (m matrix[E]) Row(i int) []E { return unsafe.Slice(m.at(i, 0), m.Cols) }

// RowRange returns n rows, from row i, which must exist.
func (m matrix[E]) RowRange(i, n int) matrix[E] {
	return matrix[E]{p: m.at(i, 0), Rows: n, Cols: m.Cols, Stride: m.Stride}
}

// Top returns the first n rows.
func (m matrix[E]) Top(n int) matrix[E] {
	return matrix[E]{p: m.p, Rows: n, Cols: m.Cols, Stride: m.Stride}
}

// Columns returns n columns, from column j, which must exist.
func (m matrix[E]) Columns(j, n int) matrix[E] {
	return matrix[E]{p: m.at(0, j), Rows: m.Rows, Cols: n, Stride: m.Stride}
}

// Reverse returns the rows in reverse order. There must be at least one.
func (m matrix[E]) Reverse() matrix[E] {
	return matrix[E]{p: m.at(m.Rows-1, 0), Rows: m.Rows, Cols: m.Cols, Stride: -m.Stride}
}

// EveryNth returns rows first, first+n, first+2n and so on. The rows must be a multiple of n.
func (m matrix[E]) EveryNth(first, n int) matrix[E] {
	return matrix[E]{p: m.at(first, 0), Rows: m.Rows / n, Cols: m.Cols, Stride: n * m.Stride}
}

// Repeat returns the first row n times.
func (m matrix[E]) Repeat(n int) matrix[E] {
	return matrix[E]{p: m.p, Rows: n, Cols: m.Cols, Stride: 0}
}

// Column returns the first row as a column.
func (m matrix[E]) Column() matrix[E] {
	return matrix[E]{p: m.p, Rows: m.Cols, Cols: 1, Stride: 1}
}

// Split cuts row i into pieces of so many columns, and returns those as the rows of a matrix.
func (m matrix[E]) Split(i, cols int) matrix[E] {
	return matrix[E]{p: m.at(i, 0), Rows: m.Cols / cols, Cols: cols, Stride: cols}
}

// InOneRow returns all the elements as one row. There must be no gaps between the rows.
func (m matrix[E]) InOneRow() matrix[E] { return m.Top(1).Columns(0, m.Rows*m.Cols) }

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

// A factor is a matrix that is read one element at a time, so its rows need not be contiguous.
type factor struct {
	p            *float32
	down, across int // The strides, in elements.
}

func (f factor) at(i, j int) *float32 {
	return (*float32)(unsafe.Add(unsafe.Pointer(f.p), floatSize*(i*f.down+j*f.across)))
}

// fromRow returns the rows from i on. The zero factor stays as it is.
func (f factor) fromRow(i int) factor {
	if f.p != nil {
		f.p = f.at(i, 0)
	}
	return f
}

// floatSize is the size of a float32 in bytes.
const floatSize = 4
