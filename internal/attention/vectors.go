package attention

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
)

// vectors are some keys or values, with a row for each token.
type vectors struct {
	simd.View
	scales []float32 // Each multiplies its row, which is then in 16 bits. It may be nil.
	norms  []float32 // Those of the scaled rows, or nil.
}

func (v vectors) rowRange(first, n int) vectors {
	v.View = v.RowRange(first, n)
	if v.scales != nil {
		v.scales = v.scales[first:][:n]
	}
	if v.norms != nil {
		v.norms = v.norms[first:][:n]
	}
	return v
}

// isTransposed reports whether v is the keys of a float16 page, which has a column for each token.
func (v vectors) isTransposed() bool { return v.norms != nil }

// asStored returns the view with the rows that its memory has.
func (v vectors) asStored() simd.View {
	if v.isTransposed() {
		return v.Transposed()
	}
	return v.View
}

// isUnscaledHalves reports whether a product can read v where it lies, and widen it on the way.
func (v vectors) isUnscaledHalves() bool {
	for _, scale := range v.scales {
		if scale != 1 {
			return false
		}
	}
	stored := v.asStored()
	return stored.IsHalves()
}

func (v vectors) store(kernels simd.Set, src simd.Mat) {
	if v.scales == nil {
		v.Store(kernels, 0, src)
		return
	}
	for i := range v.scales {
		v.scales[i] = scaleFor(src.Row(i))
		row := src.RowRange(i, 1)
		if !v.isTransposed() {
			v.StoreScaled(kernels, i, row, 1/v.scales[i])
			continue
		}
		column := v.RowRange(i, 1).Transposed()
		column.StoreScaled(kernels, 0, row.Column(), 1/v.scales[i])
		v.norms[i] = float32(float64(v.scales[i]) * normOf(kernels, column))
	}
}

// normOf returns the length of a column as it was rounded, so that storing it again gives the same.
func normOf(kernels simd.Set, column simd.View) float64 {
	var sum float64
	var buffer [64]float32
	for first := 0; first < column.Rows; first += len(buffer) {
		part := buffer[:min(len(buffer), column.Rows-first)]
		column.Load(kernels, simd.ColumnOf(part), first)
		for _, x := range part {
			sum += float64(x) * float64(x)
		}
	}
	return math.Sqrt(sum)
}

// scaleFor returns a power of two that brings a row into the range of float16. That is 1 for nearly every row.
func scaleFor(row []float32) float32 {
	const (
		leastExponent, greatestExponent = -7, 15
		levels                          = 1 << 11 // of a float16's fraction
	)
	var largestBits uint32
	for _, x := range row {
		largestBits = max(largestBits, math.Float32bits(x)&^(1<<31))
	}
	fraction, exponent := math.Frexp(float64(math.Float32frombits(largestBits)))
	if math.RoundToEven(fraction*levels) == levels {
		exponent++ // The row gets the scale that it would get again once it has been rounded.
	}
	if leastExponent <= exponent && exponent <= greatestExponent {
		return 1
	}
	return float32(math.Ldexp(1, max(exponent-greatestExponent, -126)))
}

// scale multiplies the rows that were loaded from v by their scales.
func (v vectors) scale(kernels simd.Set, loaded simd.Mat) {
	for i, scale := range v.scales {
		if scale != 1 {
			kernels.Scale(loaded.RowRange(i, 1), loaded.RowRange(i, 1), scale)
		}
	}
}
