package neural

import (
	"sync"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A product sets dst = addend + left·right. The addend may be absent, or dst itself.
// The forward pass and both gradients of a [Linear] are products.
type product struct {
	set               simd.Set
	dst, addend, left simd.View
	right             *simd.Weights
}

// A task computes a rectangle of dst, of at most so many rows and elements. Its sums and its part of
// the left factor then stay in the L2 cache.
const (
	maxTaskRows     = 192
	maxTaskElements = maxTaskRows * 512
)

var encodedInputs = sync.Pool{New: func() any { return new(simd.Inputs) }}

// run takes the rows in batches, which bounds the memory for their encoded form. For each batch,
// the workers first encode every row once, and then multiply.
func (p product) run(workers int) {
	const batchElements = 4 << 20
	batchRows := max(batchElements/p.right.Rows/maxTaskRows, 1) * maxTaskRows
	inputs := encodedInputs.Get().(*simd.Inputs)
	defer encodedInputs.Put(inputs)

	for first := 0; first < p.left.Rows; first += batchRows {
		rows := min(batchRows, p.left.Rows-first)
		b := batch{product: p, inputs: inputs}
		b.dst = p.dst.RowRange(first, rows)
		b.addend = p.addend.RowRange(first, rows)
		b.left = p.left.RowRange(first, rows)
		b.encode(workers)
		b.multiply(workers)
	}
}

// A batch is the product of some of the rows.
type batch struct {
	product
	inputs *simd.Inputs // The left factor, encoded.
}

var encodings work.Pool[batch, simd.Scratch]

// encodingRows is how many rows a task encodes.
const encodingRows = 16

func (b batch) encode(workers int) {
	const elementsPerWorker = 1 << 16
	worthwhile := work.WorthwhileWorkers(workers, float64(b.left.Rows)*float64(b.left.Cols)/elementsPerWorker)
	b.inputs.Resize(b.right, b.left.Rows)
	if b.leftIsTransposed() {
		tasks := b.inputs.Slabs() * work.CeilDiv(b.left.Rows, transposingRows)
		encodings.Run((*batch).encodeSlab, b, tasks, worthwhile)
		return
	}
	encodings.Run((*batch).encodeRows, b, work.CeilDiv(b.left.Rows, encodingRows), worthwhile)
}

func (b *batch) encodeRows(scratch *simd.Scratch, task int) {
	first := task * encodingRows
	rows := b.left.RowRange(first, min(encodingRows, b.left.Rows-first))
	b.inputs.SetRows(b.set, b.right, first, rows, scratch)
}

// leftIsTransposed reports whether the left factor lies by columns, as dyᵀ does in a weight's gradient.
func (b *batch) leftIsTransposed() bool {
	columns := b.left.Transposed()
	_, byRows := b.left.Mat()
	_, byColumns := columns.Mat()
	return byColumns && !byRows
}

// A few rows of a transposed factor are short pieces from all over its memory, which the hardware
// cannot prefetch. So a task takes this many rows, and only one slab of their columns.
const transposingRows = 512

func (b *batch) encodeSlab(scratch *simd.Scratch, task int) {
	slab := task % b.inputs.Slabs()
	first := task / b.inputs.Slabs() * transposingRows
	rows := b.left.RowRange(first, min(transposingRows, b.left.Rows-first))
	b.inputs.SetSlab(b.set, b.right, first, slab, rows, scratch)
}

// A grid is a batch that is cut into tasks.
type grid struct {
	batch
	taskRows    int
	tasksAcross int // They share the panels as evenly as they can.
}

var grids work.Pool[grid, simd.Scratch]

func (b batch) multiply(workers int) {
	const (
		productsPerWorker = 1 << 22
		rowsPerRead       = 8  // Reading a weight from memory costs as much as using it for so many rows.
		tileRows          = 12 // This is a whole number of register tiles on every instruction set.
		minTaskRows       = 48 // A task with fewer would wait for its weights.
	)
	rows, depth, cols := b.left.Rows, b.right.Rows, b.right.Cols
	panels := work.CeilDiv(cols, simd.PanelCols)
	size := float64(rows+rowsPerRead) * float64(depth) * float64(cols) / productsPerWorker
	workers = work.Workers(workers, size)
	wanted := wantedTasks(workers, size)

	// Tall tasks read the weights fewest times, so the rows are cut finer only if panels are scarce.
	tasksDown := min(work.CeilDiv(wanted, panels), rows/minTaskRows)
	tasksDown = max(tasksDown, work.CeilDiv(rows, maxTaskRows))
	taskRows := work.CeilDiv(work.CeilDiv(rows, tasksDown), tileRows) * tileRows
	tasksDown = work.CeilDiv(rows, taskRows)

	maxTaskPanels := maxTaskElements / simd.PanelCols / taskRows
	tasksAcross := min(work.CeilDiv(wanted, tasksDown), panels)
	tasksAcross = max(tasksAcross, work.CeilDiv(panels, maxTaskPanels))

	g := grid{batch: b, taskRows: taskRows, tasksAcross: tasksAcross}
	grids.Run((*grid).do, g, tasksDown*tasksAcross, workers)
}

// wantedTasks returns how many tasks some workers should share a product in. Its size is in the units of
// [work.Workers]. With more tasks the workers finish closer together, but each task starts with no weights prefetched.
func wantedTasks(workers int, size float64) int {
	const (
		taskSize        = 4 // in those units too
		fewestPerWorker = 2
		mostPerWorker   = 8
	)
	if workers == 1 {
		return 1
	}
	perWorker := min(size/taskSize/float64(workers), mostPerWorker)
	return workers * max(int(perWorker), fewestPerWorker)
}

func (g *grid) do(scratch *simd.Scratch, task int) {
	row := task / g.tasksAcross * g.taskRows
	rows := min(g.taskRows, g.left.Rows-row)
	col := g.firstColumn(task % g.tasksAcross)
	cols := g.firstColumn(task%g.tasksAcross+1) - col
	part := simd.WeightProduct{
		Dst:    g.dst.RowRange(row, rows).Columns(col, cols),
		Addend: g.addend.RowRange(row, rows).Columns(col, cols),
		X:      g.inputs,
		W:      g.right,
		Row:    row,
		Col:    col,
	}
	part.Run(g.set, scratch)
}

// firstColumn returns where task n of a row of tasks starts, or the end for the one after the last.
func (g *grid) firstColumn(n int) int {
	panels := work.CeilDiv(g.right.Cols, simd.PanelCols)
	return min(n*panels/g.tasksAcross*simd.PanelCols, g.right.Cols)
}
