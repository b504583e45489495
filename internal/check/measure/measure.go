// Package measure says how far a result is from the truth, in each head and in
// each row. It takes them a part at a time, so neither need be whole in memory.
//
// A row is the last axis: one token of one head, or one key of one state. Where the
// heads are the last axis, it is one element.
package measure

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// Sums has the squared norms of some part of a result.
type Sums struct {
	Error float64 // of the difference; +Inf if either side has a NaN or Inf
	Norm  float64 // of the truth
	Floor float64 // the least that Error is measured against
}

// A Table has the sums of every row of a result.
type Table struct {
	Rows           []Sums // in the result's order
	Heads, Columns int    // a head has a row in each column
	Width          int    // the elements in a row

	Total                       Sums    // of all that has been added
	Dot, Squares                float64 // got·want and got·got
	GotNonFinite, WantNonFinite int

	shape []int
	run   int     // how many rows in a row belong to one head
	least float64 // the squared norm of the smallest row that the type holds accurately
	peaks []peak  // of each head
}

// A peak is a head's largest squared difference, and the first offset that has it.
type peak struct {
	square float64
	offset int
}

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

// New returns an empty table for a result that has at least one element.
func New(shape []int, headAxis int, smallest float64) *Table {
	t := &Table{Heads: shape[headAxis], Columns: 1, Width: 1, shape: shape, run: 1}
	for axis, n := range shape {
		switch {
		case axis < headAxis:
			t.Columns *= n
		case axis > headAxis && axis < len(shape)-1:
			t.Columns, t.run = t.Columns*n, t.run*n
		case axis > headAxis:
			t.Width = n
		}
	}
	t.Rows, t.peaks = make([]Sums, t.Heads*t.Columns), make([]peak, t.Heads)
	t.least = smallest * smallest * float64(t.Width)
	return t
}

// Add tallies whole rows, which start at an offset in the result.
func Add[F float32 | float64](t *Table, offset int, got []F, want []float64) {
	for start := 0; start < len(want); start += t.Width {
		index := (offset + start) / t.Width
		var errors, norm, dot, squares float64
		top := &t.peaks[index/t.run%t.Heads]
		for i := start; i < start+t.Width; i++ {
			x, truth := float64(got[i]), want[i]
			square := (x - truth) * (x - truth)
			if !(square <= math.MaxFloat64) { // a call of Finite is not inlined here
				square = math.Inf(1)
				t.countNonFinite(x, truth)
			}
			errors, norm, dot, squares = errors+square, norm+truth*truth, dot+x*truth, squares+x*x
			if square >= top.square && (square > top.square || offset+i < top.offset) {
				*top = peak{square, offset + i}
			}
		}
		t.Rows[index].Error, t.Rows[index].Norm = errors, norm
		t.Total = Sums{t.Total.Error + errors, t.Total.Norm + norm, t.Total.Floor + t.least}
		t.Dot, t.Squares = t.Dot+dot, t.Squares+squares
	}
}

func (t *Table) countNonFinite(got, want float64) {
	if !Finite(got) {
		t.GotNonFinite++
	}
	if !Finite(want) {
		t.WantNonFinite++
	}
}

// Finite reports whether x is neither NaN nor infinite.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Relative returns the relative L2 error. It is +Inf rather than NaN.
func (s Sums) Relative() float64 {
	if relative := math.Sqrt(s.Error) / math.Sqrt(max(s.Norm, s.Floor)); !math.IsNaN(relative) {
		return relative
	}
	return math.Inf(1)
}

func (t *Table) rowIndex(head, column int) int {
	return (column/t.run*t.Heads+head)*t.run + column%t.run
}

// Row returns one of a head's rows.
func (t *Table) Row(head, column int) *Sums { return &t.Rows[t.rowIndex(head, column)] }

// Head returns the sums over a head.
func (t *Table) Head(head int) (s Sums) {
	for column := range t.Columns {
		row := t.Row(head, column)
		s = Sums{s.Error + row.Error, s.Norm + row.Norm, s.Floor + max(row.Floor, t.least)}
	}
	return s
}

// HeadErrors returns each head's relative error, and the index of the largest
// difference in the worst.
func (t *Table) HeadErrors() (errors []float64, worst []int) {
	for head := range t.Heads {
		errors = append(errors, t.Head(head).Relative())
	}
	return errors, operand.Index(t.shape, t.peaks[slices.Index(errors, slices.Max(errors))].offset)
}

const (
	// reach is how many rows on each side of one set its typical norm.
	reach = 16
	// quietest is the least that a typical norm can be, over the head's. In a
	// stretch that is quieter still, a kernel's rounding comes from outside it.
	quietest = 1.0 / 16
)

// RowErrors returns the error of each of a head's rows, relative to the larger of
// its own norm and the typical one: a row can cancel by chance, but its terms are
// like its neighbours'. The typical norm is the head's root mean square, or that
// of the rows nearby where they are smaller, as they are while a state fills up.
func (t *Table) RowErrors(head int) []float64 {
	running := make([]float64, t.Columns+1)
	for column := range t.Columns {
		if running[column+1] = running[column]; Finite(t.Row(head, column).Norm) {
			running[column+1] += t.Row(head, column).Norm
		}
	}
	errors, mean := make([]float64, t.Columns), running[t.Columns]/float64(t.Columns)
	for column := range errors {
		lo, hi := max(column-reach, 0), min(column+reach+1, t.Columns)
		nearby, row := (running[hi]-running[lo])/float64(hi-lo), *t.Row(head, column)
		row.Floor = max(row.Floor, t.least, min(nearby, mean), quietest*quietest*mean)
		errors[column] = row.Relative()
	}
	return errors
}

// WorstRow returns the largest of all the row errors, and the index of the first
// element in the first row that has it.
func (t *Table) WorstRow() (largest float64, index []int) {
	var worst int
	for head := range t.Heads {
		for column, relative := range t.RowErrors(head) {
			if row := t.rowIndex(head, column); relative > largest || relative == largest && row < worst {
				largest, worst = relative, row
			}
		}
	}
	return largest, operand.Index(t.shape, worst*t.Width)
}
