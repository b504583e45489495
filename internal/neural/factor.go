package neural

import (
	"sync"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A factor is the right factor of a few float32 products, for a matrix that changes too often to
// be kept packed. Packing costs one read of it. Its methods take views of any layout.
type factor struct {
	set     simd.Set
	weights simd.Weights
	buffer  simd.LargeBuffer
}

var factors = sync.Pool{New: func() any { return new(factor) }}

// newFactor returns a matrix of unspecified content. It must be released.
func newFactor(set simd.Set, rows, cols int) *factor {
	f := factors.Get().(*factor)
	f.set = set
	f.weights = f.buffer.Weights(rows, cols)
	return f
}

// release ends the life of f, so that another factor can use its memory.
func (f *factor) release() { factors.Put(f) }

// multiply sets dst = addend + left·f. The addend may be absent, or dst itself.
func (f *factor) multiply(dst, addend, left simd.View, workers int) {
	product{set: f.set, dst: dst, addend: addend, left: left, right: &f.weights}.run(workers)
}

// setPlain fills f with a matrix.
func (f *factor) setPlain(m simd.View, workers int) {
	packing{factor: f, plain: m}.run((*packing).copyRows, m.Rows, m.Cols, workers)
}

// setTransposed fills f with the transpose of a packed matrix's columns from first on, which starts a panel.
func (f *factor) setTransposed(packed *simd.Weights, first, workers int) {
	packing{factor: f, packed: packed, first: first}.run((*packing).transposePanel, f.weights.Rows, packed.Rows, workers)
}

// A packing copies rows into a factor. A task has as many rows as a
// panel has columns, so it reads one run of memory, and writes whole squares of the panels.
type packing struct {
	*factor
	plain  simd.View     // the source of copyRows
	packed *simd.Weights // the source of transposePanel
	first  int           // its first column
}

var packings work.Pool[packing, simd.Scratch]

func (p packing) run(do func(*packing, *simd.Scratch, int), rows, cols, workers int) {
	packings.Run(do, p, work.CeilDiv(rows, simd.PanelCols), packingWorkers(workers, rows, cols))
}

func (p *packing) copyRows(_ *simd.Scratch, task int) {
	row := task * simd.PanelCols
	p.fill(row, 0, p.plain.RowRange(row, min(simd.PanelCols, p.plain.Rows-row)))
}

func (p *packing) transposePanel(scratch *simd.Scratch, task int) {
	row := task * simd.PanelCols
	for col, outputs := range p.packed.Outputs(p.set, p.first+row, scratch) {
		p.fill(row, col, outputs)
	}
}

// fill copies a matrix to a row and a column of f. That column starts a panel.
func (f *factor) fill(row, col int, m simd.View) {
	for done := 0; done < m.Cols; done += simd.PanelCols {
		panel := f.weights.Panel(col + done)
		square, _ := panel.Writable(row, m.Rows)
		part := m.Columns(done, panel.Cols)
		part.Load(f.set, square, 0)
	}
}
