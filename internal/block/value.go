package block

import "github.com/linattn/linattn/internal/simd"

// A Value is the result of a step: a matrix with a row for each token of the pass. Blocks only
// hand it on, and leave its elements to the steps.
type Value struct {
	Mat simd.Mat

	gradient *gradient // nil unless the pass has a tape, and a trained weight leads here
	firstCol int       // of the value, in that gradient
}

func (v Value) isPresent() bool { return v.Mat.Cols > 0 }

func (v Value) view() simd.View { return simd.AsView(v.Mat) }

// Split returns a splitter at the first of v's columns.
func (v Value) Split() Splitter { return Splitter{whole: v} }

// A Splitter divides a value's columns from left to right, without copying them.
type Splitter struct {
	whole Value
	taken int
}

// Next returns the next so many columns.
func (s *Splitter) Next(cols int) Value {
	part := s.whole
	part.Mat = part.Mat.Columns(s.taken, cols)
	part.firstCol += s.taken
	s.taken += cols
	return part
}
