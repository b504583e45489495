package graph

import "iter"

// A Stack describes the weight of one projection or convolution. Its rows are those of one or
// more tensors of a checkpoint, so that a single product serves them all.
type Stack struct {
	Parts []Part
	Cols  int
	Bias  bool // each part has a tensor ".bias" beside its ".weight"

	// ExactRows is how many of the last rows are multiplied in float32, whatever the loader's
	// precision. They make gates, β, Δ or a router's scores, where a small error has a large effect.
	ExactRows int

	// IsSensitive asks for more than 4 bits where weights are rounded to those.
	IsSensitive bool

	// An adapter is made for the reference's weights, and these say how a GGUF file's differ from those. Modules is
	// nil, or the parts that the reference has the same rows in. ColumnOrder is nil, or has for each column the
	// index that it has in the reference.
	Modules     []Part
	ColumnOrder []int

	// isTable says that rows are only looked up, so there are no inputs to balance them against.
	isTable bool
}

// WithBias returns the stack with a bias, or without.
func (s Stack) WithBias(bias bool) Stack {
	s.Bias = bias
	return s
}

// Exact returns the stack with all of its rows exact.
func (s Stack) Exact() Stack {
	s.ExactRows = s.Rows()
	return s
}

// shape returns that of a part's weight.
func (s Stack) shape(part Part) []int { return []int{part.rows(), s.Cols} }

// parts yields each part, and the row of the stack that it starts at.
func (s Stack) parts() iter.Seq2[Part, int] {
	return func(yield func(Part, int) bool) {
		var start int
		for _, part := range s.Parts {
			if !yield(part, start) {
				return
			}
			start += part.rows()
		}
	}
}

// Dense returns a stack of one tensor.
func Dense(name string, rows, cols int) Stack {
	return Stack{Parts: []Part{Whole(name, rows)}, Cols: cols}
}

// Rows returns the rows of all the parts.
func (s Stack) Rows() int {
	var rows int
	for _, part := range s.Parts {
		rows += part.rows()
	}
	return rows
}

// A Part is one tensor of a [Stack].
type Part struct {
	name string // without ".weight"

	// The tensor's rows are a group for each head, and each group has pieces of these heights.
	heads  int
	pieces []int
}

// Whole returns a part whose rows stay in their order.
func Whole(name string, rows int) Part { return Interleaved(name, 1, rows) }

// Interleaved returns a part that stores each head's rows together, in pieces of these heights.
// The stack has the first piece of every head, then the second of every head, and so on.
func Interleaved(name string, heads int, pieces ...int) Part {
	return Part{name: name, heads: heads, pieces: pieces}
}

func (p Part) rowsOfHead() int {
	var rows int
	for _, height := range p.pieces {
		rows += height
	}
	return rows
}

func (p Part) rows() int { return p.heads * p.rowsOfHead() }

// A run is some rows that are neighbours both in a part's tensor and in the stack.
type run struct {
	from, to int // its first row in the tensor, and among the part's rows in the stack
	rows     int
}

// runs yields the places of the tensor's rows from first up to end.
func (p Part) runs(first, end int) iter.Seq[run] {
	return func(yield func(run) bool) {
		for row := first; row < end; {
			r := p.runAt(row)
			r.rows = min(r.rows, end-row)
			if !yield(r) {
				return
			}
			row += r.rows
		}
	}
}

// runAt returns the run from a row of the tensor to the end of that row's piece.
func (p Part) runAt(row int) run {
	head, offset := row/p.rowsOfHead(), row%p.rowsOfHead()
	var piece, earlier int // earlier counts the stack's rows of earlier pieces
	for offset >= p.pieces[piece] {
		offset -= p.pieces[piece]
		earlier += p.heads * p.pieces[piece]
		piece++
	}
	height := p.pieces[piece]
	return run{from: row, to: earlier + head*height + offset, rows: height - offset}
}
