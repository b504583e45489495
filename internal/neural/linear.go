package neural

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Linear computes x·Wᵀ + bias, and sums in float32.
type Linear struct {
	set     simd.Set
	weights *simd.Weights // Wᵀ, which is [in,out]
	bias    []float32     // or nil
}

// NewLinear returns a product that keeps a weight of shape [out,in] in some format. The weight
// is zero until [Linear.SetRows] fills it, and there is no bias.
func NewLinear(set simd.Set, format simd.Format, out, in int) *Linear {
	return &Linear{set: set, weights: simd.NewWeights(format, in, out)}
}

// SetRows packs some rows of the weight, from row first on. They must have the Linear's format,
// unless that is float32. Calls for different rows may run at once.
func (l *Linear) SetRows(first int, rows simd.View) {
	l.weights.SetColumns(l.set, first, rows.Transposed())
}

// SetBias copies a bias, which has an element for each output or is nil.
func (l *Linear) SetBias(bias []float32) { l.bias = slices.Clone(bias) }

// In returns the width of an input.
func (l *Linear) In() int { return l.weights.Rows }

// Out returns the width of an output.
func (l *Linear) Out() int { return l.weights.Cols }

// Forward sets dst, of shape [T,out], from x, of shape [T,in]. They must not overlap.
func (l *Linear) Forward(dst, x simd.View, workers int) {
	p := product{set: l.set, dst: dst, left: x, right: l.weights}
	if l.bias != nil {
		p.addend = simd.AsView(simd.RowOf(l.bias).Repeat(x.Rows))
	}
	p.run(workers)
}

// A product sets dst = addend + left·right. The addend may be absent, or dst itself.
// The forward pass and both gradients of a [Linear] are products.
type product struct {
	set               simd.Set
	dst, addend, left simd.View
	right             *simd.Weights
}

// A task computes a block of dst. That block, and as much of the left factor as the task loads
// at once, stay in the L2 cache together.
const (
	maxTaskRows   = 192
	maxTaskPanels = 16
	maxLeftFloats = 48 << 10
)

func (p product) run(workers int) {
	const (
		productsPerWorker = 1 << 22
		rowsPerRead       = 8 // reading a weight from memory costs as much as using it for so many rows
		tileRows          = 8 // of the tallest register tile
		tasksPerWorker    = 8 // so that the workers finish at about the same time
	)
	rows, depth, cols := p.left.Rows, p.right.Rows, p.right.Cols
	if rows == 0 {
		return
	}
	workers = work.Workers(workers, float64(rows+rowsPerRead)*float64(depth)*float64(cols)/productsPerWorker)

	evenRows := work.CeilDiv(rows, work.CeilDiv(rows, maxTaskRows))
	taskRows := work.CeilDiv(evenRows, tileRows) * tileRows
	rowBlocks := work.CeilDiv(rows, taskRows)
	panels := work.CeilDiv(cols, simd.PanelCols)
	taskPanels := min(work.CeilDiv(panels*rowBlocks, tasksPerWorker*workers), maxTaskPanels)

	blocked := blockedProduct{product: p, taskRows: taskRows, taskCols: taskPanels * simd.PanelCols}
	products.Run((*blockedProduct).do, blocked, rowBlocks*work.CeilDiv(panels, taskPanels), workers)
}

type blockedProduct struct {
	product
	taskRows, taskCols int
}

type productScratch struct {
	multiplier          simd.Multiplier
	sums, left, widened simd.Buffer
}

var products work.Pool[blockedProduct, productScratch]

func (p *blockedProduct) do(s *productScratch, task int) {
	tasksAcross := work.CeilDiv(p.right.Cols, p.taskCols)
	row := task / tasksAcross * p.taskRows
	col := task % tasksAcross * p.taskCols
	rows := min(p.taskRows, p.left.Rows-row)
	cols := min(p.taskCols, p.right.Cols-col)

	// The kernels work on whole panels. The sums past the last column are never stored.
	sums := s.sums.Mat(rows, simd.PanelFloats(1, cols))
	addend := p.addend.Columns(col, cols)
	addend.Load(p.set, sums.Columns(0, cols), row)

	s.multiplier.Kernels = p.set
	depth := max(maxLeftFloats/rows/simd.WeightRows, 1) * simd.WeightRows
	for k := 0; k < p.right.Rows; k += depth {
		part := p.left.Columns(k, min(depth, p.right.Rows-k))
		left := s.left.Mat(rows, part.Cols)
		part.Load(p.set, left, row)
		for panel := 0; panel < cols; panel += simd.PanelCols {
			panelSums := sums.Columns(panel, simd.PanelCols)
			s.multiplier.AddMulWeights(panelSums, left, p.right, k, col+panel, &s.widened)
		}
	}
	dst := p.dst.Columns(col, cols)
	dst.Store(p.set, row, sums.Columns(0, cols))
}
