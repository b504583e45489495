package judge

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/verify"
)

// A Map says where a result is wrong.
type Map struct {
	// Axis is what the columns count: "token", with the rows of a batch end to end,
	// or "sequence" for a state. It is empty for the one column of Gamma's gradient.
	Axis string
	// Excess has, for each head and column, the error over what the tolerance allows
	// a column of average size. It is +Inf where the result is not finite.
	Excess [][]float64
}

func newMap(v *Verdict) *Map {
	if v.name == verify.DGamma {
		m := new(Map)
		for _, relative := range v.Heads {
			m.Excess = append(m.Excess, []float64{relative / v.Tolerance})
		}
		return m
	}
	m, columns := &Map{Axis: "token"}, v.want.Dim(0)*v.want.Dim(1)
	if verify.IsState(v.name) {
		m.Axis, columns = "sequence", v.want.Dim(0)
	}
	got, want, heads := v.Values.Contiguous().Data(), v.want.Data(), len(v.Heads)
	width := len(want) / columns / heads
	for h := range heads {
		row, squares := make([]float64, columns), 0.0
		for c := range row {
			lo := (c*heads + h) * width
			truth := want[lo : lo+width]
			row[c], squares = floats.Distance(got[lo:lo+width], truth, 2), squares+floats.Dot(truth, truth)
		}
		allowed := v.Tolerance * max(math.Sqrt(squares/float64(columns)), 1e-30)
		for c, distance := range row {
			if row[c] = distance / allowed; isNonFinite(distance) {
				row[c] = math.Inf(1)
			}
		}
		m.Excess = append(m.Excess, row)
	}
	return m
}

// wrongColumns returns the first wrong column from lo up to hi, and the one after
// the last, both counted from lo. They are equal if none is wrong.
func (m *Map) wrongColumns(lo, hi int) (first, end int) {
	for c := range hi - lo {
		if slices.ContainsFunc(m.Excess, func(row []float64) bool { return row[lo+c] > 1 }) {
			if first == end {
				first = c
			}
			end = c + 1
		}
	}
	return first, end
}
