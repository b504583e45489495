package attention

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A call is what all the workers of one call share.
type call struct {
	shape
	source source
}

// A worker has the scratch of one goroutine.
type worker struct {
	simd.Multiplier
	*call

	panels [tilePanels]panel
	parts  [tilePanels]tally // of the current segment
	totals [tilePanels]total // of the segments before it

	keyBuffer, valueBuffer, weightBuffer simd.Buffer
	spare                                simd.Buffer // holds nothing from one method to the next
}

// A crew is the workers of a job. It keeps their scratch from one call to the next.
type crew struct {
	call
	workers []worker
	runner  work.Runner
}

// hire readies the workers for a call, and returns how many it gets.
func (c *crew) hire(kernels simd.Set, asked int) int {
	// A worker should have about 50 µs to do. Few queries take as long as a whole vector of them.
	const multiplyAddsPerWorker, leastQueries = 1 << 21, 16
	var pairs float64
	for sequence := range c.sequences {
		queries, keys := c.source.lengths(sequence)
		pairs += max(float64(queries)*float64(c.readers), leastQueries) * float64(keys)
	}
	multiplyAdds := pairs * float64(c.heads) * float64(c.keyWidth+c.valueWidth)
	workers := work.Workers(asked, multiplyAdds/multiplyAddsPerWorker)
	c.workers = work.Grown(c.workers, workers)
	for i := range workers {
		c.workers[i].Kernels = kernels
		c.workers[i].call = &c.call
	}
	return workers
}

// loadTile loads the panels of a group's queries from first up to end.
func (w *worker) loadTile(g *group, first, end int) []panel {
	panels := w.panels[:work.CeilDiv(end-first, panelQueries)]
	for i := range panels {
		w.loadPanel(&panels[i], g, first+i*panelQueries, end)
	}
	return panels
}

// zeros returns a matrix of zeros in a buffer.
func (w *worker) zeros(buffer *simd.Buffer, rows, cols int) simd.Mat {
	m := buffer.Mat(rows, cols)
	for _, band := range bandsOf(m) {
		w.Kernels.Fill(band, 0)
	}
	return m
}

// prefetch has the next matrix products fetch a view.
func (w *worker) prefetch(view simd.View) {
	w.FindPages(view.Footprint(), 0, view.Rows)
	w.Prefetch(view.Footprint(), 0, view.Rows)
}

// prefetchVectors is prefetch for keys or values, and what is stored beside them.
func (w *worker) prefetchVectors(v vectors) {
	stored := v.asStored()
	if v.isTransposed() {
		stored = stored.Columns(0, PageTokens) // Whole rows make one run of memory.
	}
	w.prefetch(stored)
	for _, beside := range [...][]float32{v.scales, v.norms} {
		row := simd.AsView(simd.RowOf(beside))
		w.Prefetch(row.Footprint(), 0, 1)
	}
}

// prefetchScratch is prefetch for a matrix of our own, whose padding may be fetched too.
func (w *worker) prefetchScratch(m simd.Mat) { w.prefetch(simd.AsView(m.Columns(0, m.Stride))) }
