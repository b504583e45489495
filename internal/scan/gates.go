package scan

import (
	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/simd"
)

// gates turns the gates of a tile into decays. The kinds of gate differ only in
// width: one gate for a token is spread over all K keys after the exponential.
//
// Every exponent is a sum of gates, never a difference, so none is positive and
// none loses small gates beside a large one.
type gates struct {
	spans  []float32 // the memory of narrow
	narrow simd.Mat  // the rows below, with a column for each gate of a token
	wide   simd.Mat  // the same, with a column for each key

	owed   simd.Mat // the sum of the gates that the stored state has not had yet
	behind bool     // owed was not zero when the tile began

	narrowBuffer, wideBuffer, owedBuffer simd.Buffer
}

// The rows of gates.narrow and gates.wide.
const (
	beforeRow = iota // the decay from the stored state to the start of the tile
	acrossRow        // the decay across the tile
	tokenRows        // then the decay of each token
)

func (g *gates) resize(k, width int) {
	const rows = tokenRows + tileSize
	g.spans = g.narrowBuffer.Floats(rows * width)
	g.narrow = simd.MatOf(g.spans, rows, width, width)
	if g.wide = g.narrow; width < k {
		g.wide = g.wideBuffer.Mat(rows, k)
	}
	g.owed = g.owedBuffer.Mat(1, width)
}

func (g *gates) reset() {
	clear(g.owed.Row(0))
	g.behind = false
}

// load computes the decays of n tokens, whose gates are gamma plus the rows of
// src from i. The first two rows are needed only if the state is behind.
func (g *gates) load(src *simd.View, i, n int, gamma float32) {
	tokens, first, width := g.narrow.Band(tokenRows, n), tokenRows, g.narrow.Cols
	src.LoadAffine(tokens, i, 1, gamma)
	if g.behind {
		first = beforeRow
		copy(g.narrow.Row(beforeRow), g.owed.Row(0))
		clear(g.narrow.Row(acrossRow))
		simd.AddRows(g.narrow.Band(acrossRow, 1), tokens)
	}
	simd.AddRows(g.owed, tokens)

	spans := g.spans[first*width : (tokenRows+n)*width]
	decay.Pairwise(spans, spans)
	g.widen(first, tokenRows+n-first)
}

func (g *gates) widen(row, n int) {
	if g.narrow.Cols < g.wide.Cols {
		simd.Spread(g.wide.Band(row, n), g.narrow.Band(row, n))
	}
}

// tokens returns the decays of the tile's first n tokens.
func (g *gates) tokens(n int) simd.Mat { return g.wide.Band(tokenRows, n) }

// repeated returns beforeRow or acrossRow, n times.
func (g *gates) repeated(row, n int) simd.Mat { return g.wide.Band(row, 1).Repeat(n) }

// settle returns the decay to apply to the state at the end of a chunk. If that
// leaves it behind, acrossRow has the factor for the chunk's keys.
func (g *gates) settle() simd.Mat {
	if g.behind = simd.Settle(g.narrow.Band(beforeRow, 2), g.owed.Row(0)); g.behind {
		g.widen(acrossRow, 1)
	}
	return g.narrow.Band(beforeRow, 1)
}

// owedDecay returns the whole decay that the state is owed.
func (g *gates) owedDecay() simd.Mat {
	decay.Pairwise(g.narrow.Row(beforeRow), g.owed.Row(0))
	return g.narrow.Band(beforeRow, 1)
}

// single returns the decay of a sequence's only token, in the parts that simd.Step takes.
func (g *gates) single(src *simd.View, gamma float32) simd.Mat {
	src.LoadAffine(g.owed, 0, 1, gamma)
	simd.ExpParts(g.narrow.Top(2), g.owed.Row(0))
	return g.narrow.Top(2)
}
