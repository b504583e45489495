package graph

import "github.com/linattn/linattn/internal/simd"

// A Value is the result of an operation: a matrix with a row for each token of the pass. Blocks only
// hand it on, whole or in parts and any number of times, and leave its elements to the operations.
type Value struct {
	Mat simd.Mat

	gradient  *gradient // or nil, unless the pass has a tape and a trained weight leads here
	firstCol  int       // of the value, in that gradient
	isLastUse bool
	isShared  bool // with later blocks or passes, so no operation may overwrite it
}

// LastUse returns v with the promise that nothing will read its columns again. An operation can then put
// its result there, which is faster for wide values. Only hand the result to an operation, not to a block.
func (v Value) LastUse() Value {
	v.isLastUse = !v.isShared
	return v
}

// unchanged returns v as the result of an operation that has nothing to do, which may be used many times.
func (v Value) unchanged() Value {
	v.isLastUse = false
	return v
}

func (v Value) view() simd.View { return simd.AsView(v.Mat) }

// Split returns a splitter at the first of v's columns.
func (v Value) Split() Splitter { return Splitter{whole: v} }

// A Splitter divides a value's columns from left to right, without copying them.
type Splitter struct {
	whole Value
	taken int
}

// Next returns the next so many columns. With none it returns the zero Value, which stands for an
// input that is left out.
func (s *Splitter) Next(cols int) Value {
	if cols == 0 {
		return Value{}
	}
	part := s.whole
	part.Mat = part.Mat.Columns(s.taken, cols)
	part.firstCol += s.taken
	s.taken += cols
	return part
}
