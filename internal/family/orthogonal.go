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
	scratch := simd.RowOf(make([]float32, m.Cols))
	for range rounds {
		order := r.Perm(m.Rows)
		for i := 1; i < m.Rows; i += 2 {
			rotate(m.RowRange(order[i-1], 1), m.RowRange(order[i], 1), scratch, uniform(r, 0, 2*math.Pi))
		}
	}
}

// rotate turns two rows by an angle in their plane.
func rotate(x, y, scratch simd.Mat, angle float64) {
	set := simd.Fastest()
	sin, cos := math.Sincos(angle)
	factors := simd.ColumnOf([]float32{float32(-sin), float32(cos)})
	set.Scale(scratch, x, float32(sin))
	set.Scale(x, x, float32(cos))
	set.AddScaled(x, x, factors.Top(1), y)
	set.AddScaled(y, scratch, factors.RowRange(1, 1), y)
}
