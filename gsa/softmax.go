package gsa

import (
	"github.com/linattn/linattn/internal/scan"
	"github.com/linattn/linattn/internal/simd"
)

// A softmax turns each token's scores into weights on the slots.
type softmax struct {
	weights                                         scan.Keys
	scoreBuffer, transposed, onesBuffer, rowFactors simd.Buffer
}

// scores returns room for the scores of a window's tokens. There are no gaps between its rows,
// so one call of a kernel can exponentiate them all.
func (m *softmax) scores(w *scan.Window) simd.Mat {
	slots := w.Width(streamS)
	return simd.MatOf(m.scoreBuffer.Floats(w.Len*slots), w.Len, slots, slots)
}

// ones returns a matrix of ones with a row for each token and a column for each slot.
func (m *softmax) ones(w *scan.Window) simd.Mat {
	row := m.onesBuffer.Mat(1, w.Width(streamS))
	w.Kernels.Fill(row, 1)
	return row.Repeat(w.Len)
}

// weigh returns the softmax of each row of z, which came from scores and is overwritten.
func (m *softmax) weigh(w *scan.Window, z simd.Mat) *scan.Keys {
	ones := m.ones(w)
	factors := m.rowFactors.Floats(w.Len)

	// Subtracting each row's largest score keeps the exponentials from overflowing.
	// Vectors find those fastest in the transpose, where each lane has a token.
	byColumns := m.transposed.Mat(z.Cols, z.Rows)
	w.Kernels.Transpose(byColumns, z)
	w.Kernels.ColumnMax(factors, byColumns)
	negate(factors)
	w.Kernels.AddScaled(z, z, simd.ColumnOf(factors), ones)
	w.Kernels.ExpRows(z, z)

	clear(factors)
	w.Kernels.AddDots(simd.ColumnOf(factors), z, ones)
	for i, sum := range factors {
		factors[i] = 1 / sum
	}
	m.weights.Claim(w, streamP)
	w.Kernels.ScaleRows(m.weights.Mat, simd.ColumnOf(factors), z)
	return &m.weights
}

func negate(x []float32) {
	for i := range x {
		x[i] = -x[i]
	}
}

// gradient turns d from the gradient at the weights p into that at their scores:
//
//	dz = p⊙(dp - ⟨p, dp⟩)
func (m *softmax) gradient(w *scan.Window, d, p simd.Mat) {
	ones := m.ones(w)
	means := m.rowFactors.Floats(w.Len)
	// Taking a constant from dp changes nothing. Taking its first element makes dz exactly 0 where
	// all the slots are equal, as they are after ABC's first token.
	for i := range means {
		means[i] = -d.Row(i)[0]
	}
	w.Kernels.AddScaled(d, d, simd.ColumnOf(means), ones)

	// Where one weight is near 1, its dp is near the mean, and the mean's rounding error would
	// swamp their difference. A second round finds that error and takes it out.
	for range 2 {
		clear(means)
		w.Kernels.AddDots(simd.ColumnOf(means), p, d)
		negate(means)
		w.Kernels.AddScaled(d, d, simd.ColumnOf(means), ones)
	}
	w.Kernels.Product(d, d, p)
}
