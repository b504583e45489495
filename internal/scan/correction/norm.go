package correction

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// Normed is a window's queries or keys after the norm, if the call has one:
//
//	x̂ = x/√(Σx² + ε)
//
// The zero value is ready.
type Normed struct {
	keys     scan.Keys
	inverses [scan.TileSize]float32 // of each token's root

	factorBuffer, rowBuffer simd.Buffer
}

// Load returns x̂ for the window's rows of a stream.
func (n *Normed) Load(w *scan.Window, s scan.Stream) *scan.Keys {
	if w.NormEpsilon() == 0 {
		return n.keys.Load(w, s)
	}
	if n.keys.Claim(w, s) {
		x, inverses := w.Rows(&n.rowBuffer, s), n.inverses[:w.Len]
		w.Kernels.InverseNorms(inverses, x, 1, w.NormEpsilon())
		w.Kernels.ScaleRows(n.keys.Mat, simd.ColumnOf(inverses), x)
	}
	return &n.keys
}

// StoreGradient takes the gradient d at the x̂ that n holds, and stores the gradient at x in a
// stream. It overwrites d.
//
//	dx = (dx̂ - x̂⟨x̂, dx̂⟩)/√(Σx² + ε)
func (n *Normed) StoreGradient(w *scan.Window, s scan.Stream, d simd.Mat) {
	if w.NormEpsilon() == 0 {
		w.Store(s, d)
		return
	}
	inverses, factors := n.inverses[:w.Len], n.factorBuffer.Floats(w.Len)
	if d.Cols == 1 {
		// All of dx̂ lies along x̂, so the difference would be nothing but rounding. Its exact
		// value is dx̂·ε/(x² + ε).
		for i, inverse := range inverses {
			factors[i] = float32(w.NormEpsilon() * float64(inverse) * float64(inverse))
		}
		w.Kernels.ScaleRows(d, simd.ColumnOf(factors), d)
	} else {
		minusDots(w.Kernels, factors, n.keys.Mat, d)
		w.Kernels.AddScaled(d, d, simd.ColumnOf(factors), n.keys.Mat)
	}
	dx := w.Target(&n.rowBuffer, s)
	w.Kernels.ScaleRows(dx, simd.ColumnOf(inverses), d)
	w.Store(s, dx)
}

// minusDots sets dst[i] = -⟨x[i], y[i]⟩.
func minusDots(kernels simd.Set, dst []float32, x, y simd.Mat) {
	clear(dst)
	kernels.AddDots(simd.ColumnOf(dst), x, y)
	for i := range dst {
		dst[i] = -dst[i]
	}
}
