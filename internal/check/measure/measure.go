// Package measure says how far a result is from the truth, in each head and in each row. It
// takes the two a part at a time, so that neither has to be whole in memory.
//
// A row is the last axis of a result: one token of one head, or one key of one state. If the
// heads are themselves the last axis, a row is one element. A head's rows are counted by their
// position in it, from 0.
package measure

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// Sums has the squared norms of some part of a result.
type Sums struct {
	Error float64 // of the difference, or +Inf if either side has a NaN or Inf
	Norm  float64 // of the truth
	Floor float64 // the least that Error is measured against, however small Norm is
}

// Relative returns the relative L2 error. It is +Inf where it would be NaN.
func (s Sums) Relative() float64 {
	relative := math.Sqrt(s.Error) / math.Sqrt(max(s.Norm, s.Floor))
	if math.IsNaN(relative) {
		return math.Inf(1)
	}
	return relative
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Smallest returns the least size of element that E holds accurately.
func Smallest[E tensor.Float]() float64 {
	switch any(*new(E)).(type) {
	case tensor.Float16:
		return 0x1p-14
	case float64:
		return 1e-150
	}
	return 1e-30
}

// A Table has the sums of every row of a result.
type Table struct {
	Rows      []Sums // in the order of the result's elements
	Heads     int
	Positions int // the number of rows in each head
	Width     int // the number of elements in each row

	// These cover all that has been added so far.
	Total                       Sums
	Dot                         float64 // got·want
	Squares                     float64 // got·got
	GotNonFinite, WantNonFinite int

	shape    []int
	adjacent int     // how many of one head's rows lie next to each other
	floor    float64 // the squared norm of the smallest row that the type holds accurately
	peaks    []peak  // one for each head
}

// A peak is a head's largest squared difference, and the first offset that has it.
type peak struct {
	square float64
	offset int
}

// New returns an empty table for a result that has at least one element. smallest comes from
// [Smallest].
func New(shape []int, headAxis int, smallest float64) *Table {
	t := &Table{Heads: shape[headAxis], Width: 1, shape: shape, adjacent: 1}
	if last := len(shape) - 1; headAxis < last {
		t.Width = shape[last]
		t.adjacent = product(shape[headAxis+1 : last])
	}
	t.Positions = product(shape[:headAxis]) * t.adjacent
	t.Rows = make([]Sums, t.Heads*t.Positions)
	t.floor = smallest * smallest * float64(t.Width)
	t.peaks = make([]peak, t.Heads)
	return t
}

func product(lengths []int) int {
	n := 1
	for _, length := range lengths {
		n *= length
	}
	return n
}

// Add tallies some whole rows, which start at an offset in the result.
func Add[F float32 | float64](t *Table, offset int, got []F, want []float64) {
	for start := 0; start < len(want); start += t.Width {
		end := start + t.Width
		addRow(t, offset+start, got[start:end], want[start:end])
	}
}

func addRow[F float32 | float64](t *Table, offset int, got []F, want []float64) {
	index := offset / t.Width
	top := &t.peaks[index/t.adjacent%t.Heads]
	var errors, norm, dot, squares float64
	for i, truth := range want {
		x := float64(got[i])
		square := (x - truth) * (x - truth)
		finite := square <= math.MaxFloat64 // a call of Finite would not be inlined here
		if !finite {
			square = math.Inf(1)
			t.countNonFinite(x, truth)
		}
		errors += square
		norm += truth * truth
		dot += x * truth
		squares += x * x

		// Rows arrive in any order, so a tie goes to the lower offset.
		if square > top.square || square == top.square && offset+i < top.offset {
			*top = peak{square: square, offset: offset + i}
		}
	}
	t.Rows[index].Error = errors
	t.Rows[index].Norm = norm
	t.Total.Error += errors
	t.Total.Norm += norm
	t.Total.Floor += t.floor
	t.Dot += dot
	t.Squares += squares
}

func (t *Table) countNonFinite(got, want float64) {
	if !Finite(got) {
		t.GotNonFinite++
	}
	if !Finite(want) {
		t.WantNonFinite++
	}
}

// RowIndex returns the index in Rows of a head's row.
func (t *Table) RowIndex(head, position int) int {
	block, within := position/t.adjacent, position%t.adjacent
	return (block*t.Heads+head)*t.adjacent + within
}

// Row returns one of a head's rows.
func (t *Table) Row(head, position int) *Sums { return &t.Rows[t.RowIndex(head, position)] }

// Head returns the sums over a head.
func (t *Table) Head(head int) Sums {
	var sums Sums
	for position := range t.Positions {
		row := t.Row(head, position)
		sums.Error += row.Error
		sums.Norm += row.Norm
		sums.Floor += max(row.Floor, t.floor)
	}
	return sums
}

// HeadErrors returns each head's relative error, and the index of the largest difference in the
// worst head.
func (t *Table) HeadErrors() (errors []float64, worst []int) {
	for head := range t.Heads {
		errors = append(errors, t.Head(head).Relative())
	}
	worstHead := slices.Index(errors, slices.Max(errors))
	return errors, operand.Index(t.shape, t.peaks[worstHead].offset)
}
