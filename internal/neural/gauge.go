package neural

import (
	"math"
	"slices"
	"sync"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// LargestSafeValue bounds the values of a mixer that cannot overflow. A mixer multiplies at most five
// values together, and if each is below this, float32 has room left for their sums.
const LargestSafeValue = 1 << 22

type gaugeScratch struct{ rows, squares simd.Buffer }

var gauges = sync.Pool{New: func() any { return new(gaugeScratch) }}

// An Element is a value in a matrix, and its place.
type Element struct {
	Row, Col int
	Value    float32
}

// Gauge returns the largest Euclidean norm of a row of v, which is +Inf if a sum of squares overflows.
// If v has a NaN or an Inf, it returns the first of those instead.
func Gauge(set simd.Set, v simd.View) (largestNorm float64, notFinite *Element) {
	if v.Rows == 0 || v.Cols == 0 {
		return 0, nil
	}
	s := gauges.Get().(*gaugeScratch)
	defer gauges.Put(s)

	var largest float32
	split := rowwise.SplitOf(v)
	for task := range split.Tasks() {
		for band := range split.Bands(task) {
			rows := band.Input(set, &v, &s.rows)
			squares := s.squares.Floats(rows.Rows)
			clear(squares)
			set.AddDots(simd.ColumnOf(squares), rows, rows)
			largest = max(largest, slices.Max(squares))
			for i := 0; isNotFinite(largest) && i < rows.Rows; i++ {
				if j := slices.IndexFunc(rows.Row(i), isNotFinite); j >= 0 {
					return 0, &Element{Row: band.First + i, Col: j, Value: rows.Row(i)[j]}
				}
			}
		}
	}
	return math.Sqrt(float64(largest)), nil
}

func isNotFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }
