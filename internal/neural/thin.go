package neural

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// This file has the products of a low-rank update. One side of each is so thin that packing the other would take
// as long as multiplying it, so they work on their factors in place.

// A ThinProduct sets Narrow = Scale·X·Down, and then adds Narrow·Up to Dst unless that has no columns. The bits of a
// row do not depend on the other rows.
type ThinProduct struct {
	Set            simd.Set
	Dst, Narrow, X simd.Mat
	Down, Up       simd.Mat
	Scale          float32
}

// thinRows is how many rows of a wide matrix are read side by side. The hardware can prefetch so many.
const thinRows = 24

var thinProducts work.Pool[ThinProduct, simd.Multiplier]

// Run computes the product.
func (p ThinProduct) Run(workers int) {
	workers = thinWorkers(workers, p.X.Rows, p.Narrow.Cols, p.X.Cols+p.Dst.Cols)
	thinProducts.Run((*ThinProduct).do, p, work.CeilDiv(p.X.Rows, thinRows), workers)
}

func (p *ThinProduct) do(m *simd.Multiplier, task int) {
	m.Kernels = p.Set
	first := task * thinRows
	rows := min(thinRows, p.X.Rows-first)
	narrow := p.Narrow.RowRange(first, rows)
	m.Mul(narrow, p.X.RowRange(first, rows), p.Down)
	p.Set.Scale(narrow, narrow, p.Scale)
	if p.Dst.Cols > 0 {
		m.AddMul(p.Dst.RowRange(first, rows), narrow, p.Up)
	}
}

func thinWorkers(asked, tokens, thin, wide int) int {
	const productsPerWorker = 1 << 21
	return work.Workers(asked, float64(tokens)*float64(thin)*float64(wide)/productsPerWorker)
}

// AddOuterProducts adds aᵀ·b to dst, where a and b have a row for each token, and one of them has few columns.
func AddOuterProducts(set simd.Set, dst, a, b simd.Mat, workers int) {
	call := outerProducts{set: set, dst: dst, a: a, b: b}
	tasks := work.CeilDiv(max(a.Cols, b.Cols), outerCols)
	outerCalls.Run((*outerProducts).do, call, tasks, thinWorkers(workers, a.Rows, a.Cols, b.Cols))
}

// outerCols is how many columns of the wider factor a task takes.
const outerCols = 256

type outerProducts struct {
	set       simd.Set
	dst, a, b simd.Mat
}

var (
	outerCalls work.Pool[outerProducts, simd.Multiplier]
	noDecay    = simd.RowOf([]float32{1})
)

func (c *outerProducts) do(m *simd.Multiplier, task int) {
	m.Kernels = c.set
	dst, a, b := c.dst, c.a, c.b
	first := task * outerCols
	cols := min(outerCols, max(a.Cols, b.Cols)-first)
	if a.Cols > b.Cols {
		dst, a = dst.RowRange(first, cols), a.Columns(first, cols)
	} else {
		dst, b = dst.Columns(first, cols), b.Columns(first, cols)
	}
	for token := 0; token < a.Rows; token += thinRows {
		rows := min(thinRows, a.Rows-token)
		m.Update(dst, noDecay, a.RowRange(token, rows), b.RowRange(token, rows))
	}
}
