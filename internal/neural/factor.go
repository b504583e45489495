package neural

import (
	"sync"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Factor is the right factor of a few float32 products, for a matrix that changes too often to
// be kept packed. Packing costs one pass over it. Its methods take views of any layout.
type Factor struct {
	set     simd.Set
	weights simd.Weights
	buffer  simd.LargeBuffer
}

var factors = sync.Pool{New: func() any { return new(Factor) }}

// NewFactor returns a matrix of unspecified content. It must be released.
func NewFactor(set simd.Set, rows, cols int) *Factor {
	f := factors.Get().(*Factor)
	f.set = set
	f.weights = f.buffer.Weights(rows, cols)
	return f
}

// Release ends the life of f, so that another factor can use its memory.
func (f *Factor) Release() { factors.Put(f) }

// Multiply sets dst = addend + left·f. The addend may be absent, or dst itself.
func (f *Factor) Multiply(dst, addend, left simd.View, workers int) {
	product{set: f.set, dst: dst, addend: addend, left: left, right: &f.weights}.run(workers)
}

// SetRows copies some whole rows, from row first on.
func (f *Factor) SetRows(first int, rows simd.View, workers int) {
	packing{Factor: f, first: first, plain: rows}.run((*packing).copyRows, rows.Rows, rows.Cols, workers)
}

// SetColumns copies some whole columns, from column first on.
func (f *Factor) SetColumns(first int, cols simd.View, workers int) {
	packing{Factor: f, first: first, plain: cols}.run((*packing).copyColumns, cols.Cols, cols.Rows, workers)
}

// setTransposed fills f with the transpose of a matrix that is packed already.
func (f *Factor) setTransposed(packed *simd.Weights, workers int) {
	packing{Factor: f, packed: packed}.run((*packing).transposePanel, packed.Cols, packed.Rows, workers)
}

// A packing copies lines, which are rows or columns, into a factor. A task has as many lines as a
// panel has columns, so it reads one run of memory, and writes whole squares of the panels.
type packing struct {
	*Factor
	first  int           // the factor's line that the source starts at
	plain  simd.View     // the source of copyRows and copyColumns
	packed *simd.Weights // the source of transposePanel
}

var packings work.Pool[packing, struct{}]

func (p packing) run(do func(*packing, *struct{}, int), lines, length, workers int) {
	packings.Run(do, p, work.CeilDiv(lines, simd.PanelCols), packingWorkers(workers, lines, length))
}

func (p *packing) copyRows(_ *struct{}, task int) {
	row := task * simd.PanelCols
	p.setRows(p.first+row, p.plain.RowRange(row, min(simd.PanelCols, p.plain.Rows-row)))
}

func (p *packing) copyColumns(_ *struct{}, task int) {
	col := task * simd.PanelCols
	p.weights.SetColumns(p.set, p.first+col, p.plain.Columns(col, min(simd.PanelCols, p.plain.Cols-col)))
}

func (p *packing) transposePanel(_ *struct{}, task int) {
	row := task * simd.PanelCols
	p.setRows(row, p.packed.Panel(row).Transposed())
}

func (f *Factor) setRows(first int, rows simd.View) {
	for col := 0; col < f.weights.Cols; col += simd.PanelCols {
		panel := f.weights.Panel(col)
		square, _ := panel.Writable(first, rows.Rows)
		part := rows.Columns(col, panel.Cols)
		part.Load(f.set, square, 0)
	}
}
