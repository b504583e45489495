package measure

import "github.com/linattn/linattn/internal/operand"

const (
	// reach is how many rows on each side of a row set its typical norm.
	reach = 16

	// quietest is the least that a typical norm can be, as a fraction of the head's. In a stretch
	// that is quieter still, most of a kernel's rounding comes from outside the stretch.
	quietest = 1.0 / 16
)

// RowErrors returns the error of each of a head's rows.
//
// A row can cancel by chance, but its terms are as large as its neighbours'. So its error is
// relative to the larger of its own norm and the typical one. The typical norm is the head's root
// mean square, or that of the rows nearby if they are smaller, as they are while a state fills up.
func (t *Table) RowErrors(head int) []float64 {
	before := t.runningNorms(head)
	mean := before[t.Positions] / float64(t.Positions)
	errors := make([]float64, t.Positions)
	for position := range errors {
		lo := max(position-reach, 0)
		hi := min(position+reach+1, t.Positions)
		nearby := (before[hi] - before[lo]) / float64(hi-lo)
		typical := max(min(nearby, mean), quietest*quietest*mean)

		row := *t.Row(head, position)
		row.Floor = max(row.Floor, t.floor, typical)
		errors[position] = row.Relative()
	}
	return errors
}

// runningNorms returns the sum of a head's squared norms before each position, and after the last.
// It leaves out those that are not finite.
func (t *Table) runningNorms(head int) []float64 {
	sums := make([]float64, t.Positions+1)
	for position := range t.Positions {
		sums[position+1] = sums[position]
		if norm := t.Row(head, position).Norm; Finite(norm) {
			sums[position+1] += norm
		}
	}
	return sums
}

// WorstRow returns the largest of all the row errors, and the index of the first element of the
// first row that has it.
func (t *Table) WorstRow() (largest float64, index []int) {
	var worst int
	for head := range t.Heads {
		for position, relative := range t.RowErrors(head) {
			row := t.RowIndex(head, position)
			if relative > largest || relative == largest && row < worst {
				largest, worst = relative, row
			}
		}
	}
	return largest, operand.Index(t.shape, worst*t.Width)
}
