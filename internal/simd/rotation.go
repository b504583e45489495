package simd

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A rotation makes both factors of a product easier to round, and leaves the product as it is. It divides each
// input by a factor, and multiplies that input's weights by the same. It then multiplies each run of 64 inputs,
// and of weights, by an orthogonal Walsh-Hadamard matrix, which spreads a huge channel over its run.
type rotation struct {
	// These have an element for each input, and zeros up to a whole run. They include the matrix's own factor.
	inputFactors, weightFactors []float32
}

const (
	rotatedInputs = abi.RotatedInputs
	unitFactor    = 1.0 / 8 // which makes a matrix of 64 by 64 ones and minus ones orthogonal
)

// newRotation returns the rotation of so many inputs, with some factors of balance or with nil for ones.
func newRotation(inputs int, balance []float32) *rotation {
	padded := ceilDiv(inputs, rotatedInputs) * rotatedInputs
	r := &rotation{inputFactors: make([]float32, padded), weightFactors: make([]float32, padded)}
	for i := range inputs {
		factor := float32(1)
		if balance != nil {
			factor = balance[i]
		}
		r.inputFactors[i], r.weightFactors[i] = unitFactor/factor, unitFactor*factor
	}
	return r
}

// rotated returns the rotation of the columns of src from first on, for which there are so many factors.
func (s *Scratch) rotated(set Set, src View, first int, factors []float32) View {
	src = src.Columns(first, min(len(factors), src.Cols-first))
	x, inPlace := src.Readable(0, src.Rows)
	if !inPlace || src.Cols < len(factors) {
		x = s.loadPadded(set, src, rotatedInputs)
	}
	dst := s.loaded.Mat(x.Rows, x.Cols)
	set.rotate(dst, x, RowOf(factors), laneSigns)
	return AsView(dst)
}

var unitFactors = slices.Repeat([]float32{1}, 4*slabWords)

// undo turns some rows of rotated weights, from input first on, back into plain ones.
func (r *rotation) undo(set Set, weights Mat, first int) {
	set.rotate(weights, weights, RowOf(unitFactors), laneSigns)
	set.Product(weights, weights, RowOf(r.inputFactors[first:][:weights.Cols]).Repeat(weights.Rows))
}

// laneSigns has in row d the sign that each lane has in a sum with the lane whose number differs in bit d.
var laneSigns = func() Mat {
	const bits, lanes = 4, 16
	signs := MatOf(make([]float32, bits*lanes), bits, lanes, lanes)
	for bit := range bits {
		for lane := range lanes {
			*signs.at(bit, lane) = float32(1 - 2*(lane>>bit&1))
		}
	}
	return signs
}()

func rotateGo(dst, x, factors, _ Mat) {
	for i := range dst.Rows {
		row := dst.Row(i)
		for j, factor := range factors.Row(0)[:len(row)] {
			row[j] = *x.at(i, j) * factor
		}
		for distance := 1; distance < rotatedInputs; distance *= 2 {
			for low := range row {
				if high := low + distance; low&distance == 0 {
					row[low], row[high] = row[low]+row[high], row[low]-row[high]
				}
			}
		}
	}
}
