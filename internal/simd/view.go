package simd

import "unsafe"

// A View is a matrix in a caller's memory, in any format and with any strides.
// Most kernels cannot read it, so its rows are loaded into a [Mat] and stored from one.
// The zero View is absent, and loads as zeros.
type View struct {
	p            unsafe.Pointer
	format       Format
	Rows, Cols   int
	down, across int // The strides, in elements.
}

// ViewOf returns the view whose element (i, j) lies i·down + j·across elements after p.
func ViewOf(p unsafe.Pointer, format Format, rows, cols, down, across int) View {
	if cols == 1 {
		across = 1
	}
	return View{p: p, format: format, Rows: rows, Cols: cols, down: down, across: across}
}

// AsView returns a view of m's memory.
func AsView(m Mat) View { return ViewOf(unsafe.Pointer(m.p), Float32, m.Rows, m.Cols, m.Stride, 1) }

// Format returns how the elements are stored.
func (v *View) Format() Format { return v.format }

// Absent reports whether v has no memory.
func (v *View) Absent() bool { return v.p == nil }

func (v *View) at(i, j int) unsafe.Pointer {
	return unsafe.Add(v.p, (i*v.down+j*v.across)*v.format.size())
}

// Transposed returns the view with its rows as columns.
func (v View) Transposed() View { return ViewOf(v.p, v.format, v.Cols, v.Rows, v.across, v.down) }

// Shift moves v by some elements, unless it is absent.
func (v *View) Shift(elements int) {
	if !v.Absent() {
		v.p = unsafe.Add(v.p, elements*v.format.size())
	}
}

// RowRange returns n rows, from row i.
func (v View) RowRange(i, n int) View {
	if !v.Absent() {
		v.p, v.Rows = v.at(i, 0), n
	}
	return v
}

// Columns returns n columns, from column j.
func (v View) Columns(j, n int) View {
	if !v.Absent() {
		v.p, v.Cols = v.at(0, j), n
	}
	return v
}

// Mat returns v as a Mat, if it is present and has that layout.
func (v *View) Mat() (Mat, bool) {
	ok := !v.Absent() && v.format == Float32 && v.across == 1
	return Mat{p: (*float32)(v.p), Rows: v.Rows, Cols: v.Cols, Stride: v.down}, ok
}

// Load fills dst from the rows of v that start at i.
func (v *View) Load(set Set, dst Mat, i int) { v.LoadAffine(set, dst, i, 1, NegativeZero) }

// LoadAffine is like Load, and sets dst = v·scale + bias.
func (v *View) LoadAffine(set Set, dst Mat, i int, scale, bias float32) {
	switch {
	case dst.tooLong():
		upper, lower := dst.halve()
		v.LoadAffine(set, upper, i, scale, bias)
		v.LoadAffine(set, lower, i+upper.Rows, scale, bias)
	case v.Absent():
		// The sum turns a bias of -0 into +0.
		set.Fill(dst, bias+0)
	case v.isTransposed() && scale == 1 && bias == 0:
		src := v.transposedRows(i, dst)
		raceRead(src)
		set.Transpose(dst, src)
	case v.across != 1:
		for r := range dst.Rows {
			column := v.rowAsColumn(i+r, dst.Cols)
			column.loadRows(set, dst.RowRange(r, 1).Column(), 0, scale, bias)
		}
	default:
		v.loadRows(set, dst, i, scale, bias)
	}
}

// loadRows is LoadAffine for a view whose rows are contiguous.
func (v *View) loadRows(set Set, dst Mat, i int, scale, bias float32) {
	switch v.format {
	case Float32:
		set.copyAffine(dst, reading[float32](v, i, dst), scale, bias)
	case BFloat16:
		set.fromBF16(dst, reading[uint16](v, i, dst), scale, bias)
	default:
		set.fromF16(dst, reading[uint16](v, i, dst), scale, bias)
	}
}

// Store writes src to the rows of v that start at i, unless v is absent.
func (v *View) Store(set Set, i int, src Mat) {
	switch {
	case v.Absent():
	case src.tooLong():
		upper, lower := src.halve()
		v.Store(set, i, upper)
		v.Store(set, i+upper.Rows, lower)
	case v.isTransposed():
		dst := v.transposedRows(i, src)
		raceWrite(dst)
		set.Transpose(dst, src)
	case v.across != 1:
		for r := range src.Rows {
			column := v.rowAsColumn(i+r, src.Cols)
			column.StoreScaled(set, 0, src.RowRange(r, 1).Column(), 1)
		}
	default:
		v.StoreScaled(set, i, src, 1)
	}
}

// StoreScaled is Store for a view whose rows are contiguous, and multiplies by a scale on the way.
func (v *View) StoreScaled(set Set, i int, src Mat, scale float32) {
	switch v.format {
	case Float32:
		set.copyAffine(writing[float32](v, i, src), src, scale, NegativeZero)
	case BFloat16:
		set.toBF16(writing[uint16](v, i, src), src, scale, NegativeZero)
	default:
		set.toF16(writing[uint16](v, i, src), src, scale, NegativeZero)
	}
}

// isTransposed reports whether v is a float32 matrix whose columns, and not its rows, are contiguous.
func (v *View) isTransposed() bool { return v.across != 1 && v.down == 1 && v.format == Float32 }

// transposedRows returns the transpose of such a view's rows from i on, which have the shape of like.
func (v *View) transposedRows(i int, like Mat) Mat {
	return Mat{p: (*float32)(v.at(i, 0)), Rows: like.Cols, Cols: like.Rows, Stride: v.across}
}

// rowAsColumn returns the first n elements of row i as a column. Its rows have one element each,
// so they are contiguous whatever the strides of v.
func (v *View) rowAsColumn(i, n int) View { return ViewOf(v.at(i, 0), v.format, n, 1, v.across, 1) }

// reading returns v's rows from i on, in the shape of like, and tells the race detector that
// they will be read. writing does the same for a write.
func reading[E any](v *View, i int, like Mat) matrix[E] {
	m := matrix[E]{p: (*E)(v.at(i, 0)), Rows: like.Rows, Cols: like.Cols, Stride: v.down}
	raceRead(m)
	return m
}

func writing[E any](v *View, i int, like Mat) matrix[E] {
	m := matrix[E]{p: (*E)(v.at(i, 0)), Rows: like.Rows, Cols: like.Cols, Stride: v.down}
	raceWrite(m)
	return m
}

// NonPositive reports whether every element of a float32 view lies in [-Inf, 0].
func (v *View) NonPositive(set Set) bool {
	if m, ok := v.Mat(); ok {
		return set.nonPositive(m)
	}
	for i := range v.Rows {
		column := Mat{p: (*float32)(v.at(i, 0)), Rows: v.Cols, Cols: 1, Stride: v.across}
		if !set.nonPositive(column) {
			return false
		}
	}
	return true
}

func (set Set) nonPositive(m Mat) bool {
	if m.tooLong() {
		upper, lower := m.halve()
		return set.nonPositive(upper) && set.nonPositive(lower)
	}
	var sum float32
	raceRead(m)
	set.excess(&sum, m)
	return sum == 0
}

// Readable returns n rows of v from row i, in place, if they are a float32 matrix.
func (v *View) Readable(i, n int) (Mat, bool) {
	m, ok := v.Mat()
	if !ok {
		return Mat{}, false
	}
	m = m.RowRange(i, n)
	raceRead(m)
	return m, true
}

// Writable is like Readable, for rows that will be overwritten.
func (v *View) Writable(i, n int) (Mat, bool) {
	m, ok := v.Mat()
	if !ok {
		return Mat{}, false
	}
	m = m.RowRange(i, n)
	raceWrite(m)
	return m, true
}
