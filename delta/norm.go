package delta

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// normed is a tile of queries or keys after the norm, if the call has one:
//
//	x̂ = x/√(Σx² + ε)
type normed struct {
	scan.Keys
	inverse [scan.TileSize]float32 // of that root
	dots    [scan.TileSize]float32
	buffer  simd.Buffer
}

// load returns x̂ for the tile's rows of a stream.
func (n *normed) load(t *scan.Tile, s scan.Stream) *scan.Keys {
	if t.NormEpsilon() == 0 {
		return t.LoadKeys(&n.Keys, s)
	}
	if !t.Claim(&n.Keys, s) {
		return &n.Keys
	}
	x := t.Rows(&n.buffer, s)
	simd.InverseNorms(n.inverse[:t.Len], x, 1, t.NormEpsilon())
	simd.ScaleRows(n.Mat, simd.ColumnOf(n.inverse[:t.Len]), x)
	return &n.Keys
}

// store takes the gradient at x̂, and stores that at x in a stream. It overwrites d.
//
//	dx = (dx̂ - x̂⟨x̂, dx̂⟩)/√(Σx² + ε)
func (n *normed) store(t *scan.Tile, s scan.Stream, d simd.Mat) {
	if t.NormEpsilon() == 0 {
		t.Store(s, d)
		return
	}
	factors := n.dots[:t.Len]
	if d.Cols == 1 {
		// All of dx̂ lies along x̂, and the difference would be nothing but rounding.
		for i, inverse := range n.inverse[:t.Len] {
			factors[i] = float32(t.NormEpsilon() * float64(inverse) * float64(inverse))
		}
		simd.ScaleRows(d, simd.ColumnOf(factors), d)
	} else {
		clear(factors)
		simd.AddDots(simd.ColumnOf(factors), n.Mat, d)
		negate(factors)
		simd.AddScaled(d, d, simd.ColumnOf(factors), n.Mat)
	}
	dx := t.Target(&n.buffer, s)
	simd.ScaleRows(dx, simd.ColumnOf(n.inverse[:t.Len]), d)
	t.Store(s, dx)
}

func negate(x []float32) {
	for i := range x {
		x[i] = -x[i]
	}
}
