package block

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
)

// A Gauge measures the size of weights and of inputs. The zero value is ready, and reusing one
// allocates nothing.
type Gauge struct{ rows, squares simd.Buffer }

// gaugeFloats is about how many elements a Gauge loads at once. They stay in the L1 cache.
const gaugeFloats = 4 << 10

// LargestNorm returns the largest Euclidean norm of a row of v. It is not finite if an element
// is not, or if a sum of squares overflows.
func (g *Gauge) LargestNorm(set simd.Set, v simd.View) float64 {
	var largest float32
	atOnce := max(gaugeFloats/v.Cols, 1)
	for first := 0; first < v.Rows; first += atOnce {
		rows := g.rows.Mat(min(atOnce, v.Rows-first), v.Cols)
		v.Load(set, rows, first)
		squares := g.squares.Floats(rows.Rows)
		clear(squares)
		set.AddDots(simd.ColumnOf(squares), rows, rows)
		largest = max(largest, slices.Max(squares))
	}
	return math.Sqrt(float64(largest))
}

// An Element is a value in a matrix, and its place.
type Element struct {
	Row, Col int
	Value    float32
}

// FindNotFinite returns the first element of v that is NaN or Inf. It is slow, so ask
// [Gauge.LargestNorm] first.
func (g *Gauge) FindNotFinite(set simd.Set, v simd.View) (e Element, found bool) {
	row := g.rows.Mat(1, v.Cols)
	for i := range v.Rows {
		v.Load(set, row, i)
		if j := slices.IndexFunc(row.Row(0), notFinite); j >= 0 {
			return Element{Row: i, Col: j, Value: row.Row(0)[j]}, true
		}
	}
	return Element{}, false
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }
