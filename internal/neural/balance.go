package neural

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// Balance returns the factors that a [Packing] should move from each input to its weights, given some rows of
// inputs and of weights. The rounding errors of the two are least once their columns have sizes in the same
// proportions, so a factor is the fourth root of the inputs' mean square over the weights'.
func Balance(set simd.Set, inputs, weights simd.Mat) []float32 {
	const largestFactor = 64
	x, w := relativeSquares(set, inputs), relativeSquares(set, weights)
	factors := make([]float32, len(x))
	for i := range factors {
		factors[i] = float32(min(max(math.Pow(x[i]/w[i], 0.25), 1.0/largestFactor), largestFactor))
	}
	return factors
}

// relativeSquares returns each column's mean square, as a multiple of the median column's. A column that
// is nearly silent in these rows may not be in others, so none counts as less than a floor.
func relativeSquares(set simd.Set, m simd.Mat) []float64 {
	const floor = 0.05
	sums := make([]float32, m.Cols)
	set.AddProduct(simd.RowOf(sums).Repeat(m.Rows), m, m)
	median := float64(slices.Sorted(slices.Values(sums))[len(sums)/2])

	squares := make([]float64, len(sums))
	for i, sum := range sums {
		squares[i] = max(float64(sum)/median, floor)
		if math.IsNaN(squares[i]) || math.IsInf(squares[i], 0) {
			squares[i] = 1
		}
	}
	return squares
}
