package simd

import (
	"iter"

	"github.com/linattn/linattn/internal/simd/abi"
)

// PanelCols is the width of a panel. That is a whole number of register tiles on every set.
const PanelCols = abi.PanelCols

// Panels is a matrix that is stored as strips of columns, one after another. A
// product streams through a panel while its other factor stays in the L1 cache.
type Panels struct {
	first  Mat // The first panel. The others follow it.
	cols   int
	buffer Buffer
}

// PanelFloats returns the memory that a matrix takes as panels.
func PanelFloats(rows, cols int) int { return rows * ceilDiv(cols, PanelCols) * PanelCols }

// PanelsOf returns a matrix over data.
func PanelsOf(data []float32, rows, cols int) Panels {
	data = data[:PanelFloats(rows, cols)]
	return Panels{first: MatOf(data, rows, PanelCols, PanelCols), cols: cols}
}

// Resize gives p memory of its own, with unspecified content.
func (p *Panels) Resize(rows, cols int) {
	data := p.buffer.Floats(PanelFloats(rows, cols))
	p.first = MatOf(data, rows, PanelCols, PanelCols)
	p.cols = cols
}

// Borrow makes p stand for m where it lies, as one wide panel, until the next Resize.
// It then needs no Load or Store.
func (p *Panels) Borrow(m Mat) { p.first, p.cols = m, m.Cols }

// Cols returns the number of columns.
func (p *Panels) Cols() int { return p.cols }

// Width returns the columns of the widest panel.
func (p *Panels) Width() int { return p.first.Cols }

// At returns the panel that starts at a column.
func (p *Panels) At(col int) Mat {
	return p.first.Columns(col*p.first.Rows, min(p.Width(), p.cols-col))
}

// All yields each panel and its first column.
func (p *Panels) All() iter.Seq2[int, Mat] {
	return func(yield func(int, Mat) bool) {
		for col := 0; col < p.cols; col += p.Width() {
			if !yield(col, p.At(col)) {
				return
			}
		}
	}
}

// whole returns the first panel, with the width of all the panels together. To get from the last column of one
// panel to the first of the next, a kernel skips gap elements. The gap is 0 if there is only one panel.
func (p *Panels) whole() (m Mat, gap int) {
	if p.cols > p.Width() {
		gap = (p.first.Rows - 1) * PanelCols
	}
	return p.first.Columns(0, p.cols), gap
}

// panelAt undoes [Panels.whole] for the panel that starts at a column.
func panelAt(whole Mat, gap, col int) Mat {
	return whole.Columns(col+col/PanelCols*gap, min(PanelCols, whole.Cols-col))
}

// Load fills p from a view of its shape. The whole panels of a float32 view go in one call.
func (p *Panels) Load(set Set, src View) {
	done := 0
	if m, ok := src.Readable(0, p.first.Rows); ok {
		done = p.cols / PanelCols * PanelCols
		set.movePanels(p.first.Columns(0, done), m, p.first.Rows*PanelCols, PanelCols)
	}
	for col := done; col < p.cols; col += PanelCols {
		part := src.Columns(col, p.At(col).Cols)
		part.Load(set, p.At(col), 0)
	}
}

// Store writes p to a view of its shape, unless that is absent.
func (p *Panels) Store(set Set, dst View) {
	if dst.Absent() {
		return
	}
	done := 0
	if m, ok := dst.Writable(0, p.first.Rows); ok {
		done = p.cols / PanelCols * PanelCols
		set.movePanels(m.Columns(0, done), p.At(0), PanelCols, p.first.Rows*PanelCols)
	}
	for col := done; col < p.cols; col += PanelCols {
		part := dst.Columns(col, p.At(col).Cols)
		part.Store(set, 0, p.At(col))
	}
}

// movePanels copies whole panels row by row, which is the fastest order for a matrix that is not in
// the cache. The strides are the elements from one panel to the next, in dst and in src.
func (set Set) movePanels(dst, src Mat, dstStride, srcStride int) {
	if dst.tooLong() {
		upper, lower := dst.halve()
		set.movePanels(upper, src, dstStride, srcStride)
		set.movePanels(lower, src.RowRange(upper.Rows, lower.Rows), dstStride, srcStride)
		return
	}
	set.copyPanels(dst, src, dstStride, srcStride)
}

func copyPanelsGo(dst, src Mat, dstStride, srcStride int) {
	for i := range dst.Rows {
		for n := range dst.Cols / PanelCols {
			copy(dst.Columns(n*dstStride, PanelCols).Row(i), src.Columns(n*srcStride, PanelCols).Row(i))
		}
	}
}
