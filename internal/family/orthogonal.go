package family

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/linattn/linattn/internal/simd"
)

// orthogonal is the distribution of a matrix whose columns are orthogonal and have the length gain. If the
// matrix is wide, its rows are so instead.
func orthogonal(gain float64) distribution {
	return func(r *rand.Rand, values []float32, shape []int) {
		rows, cols := shape[0], shape[1]
		if rows >= cols {
			drawOrthogonal(r, simd.MatOf(values, rows, cols, cols), gain)
			return
		}
		tall := simd.MatOf(make([]float32, len(values)), cols, rows, rows)
		drawOrthogonal(r, tall, gain)
		simd.Fastest().Transpose(simd.MatOf(values, rows, cols, cols), tall)
	}
}

// drawOrthogonal fills a tall matrix of zeros by Kac's walk: it starts from the identity, and rotates random pairs
// of rows by random angles. That takes seconds for a large model, where QR decompositions would take minutes.
func drawOrthogonal(r *rand.Rand, m simd.Mat, gain float64) {
	for i := range m.Cols {
		m.Row(i)[i] = float32(gain)
	}
	// On average a round takes a quarter off the sum of a column's fourth powers, which must fall to 3/rows.
	rounds := 3*bits.Len(uint(m.Rows)) + 8
	for range rounds {
		order := r.Perm(m.Rows)
		for i := 1; i < m.Rows; i += 2 {
			rotate(m.Row(order[i-1]), m.Row(order[i]), uniform(r, 0, 2*math.Pi))
		}
	}
}

func rotate(x, y []float32, angle float64) {
	sin, cos := float32(math.Sin(angle)), float32(math.Cos(angle))
	for j := range x {
		x[j], y[j] = cos*x[j]-sin*y[j], sin*x[j]+cos*y[j]
	}
}
