package rowwise

import (
	"sync"

	"github.com/linattn/linattn/internal/simd"
)

// Sums is a matrix that is summed over the tokens in parts. Each task fills a part of its own, and
// the parts are added in a fixed order, so the total's bits do not depend on the workers.
type Sums struct {
	set   simd.Set
	parts simd.Mat // each row is a whole part
	cols  int

	buffer simd.Buffer
}

var idleSums = sync.Pool{New: func() any { return new(Sums) }}

// NewSums returns so many parts of some shape, of unspecified content.
func NewSums(set simd.Set, parts, rows, cols int) *Sums {
	s := idleSums.Get().(*Sums)
	s.set = set
	s.parts = s.buffer.Mat(parts, rows*cols)
	s.cols = cols
	return s
}

// Part returns one of the parts.
func (s *Sums) Part(i int) simd.Mat { return s.parts.Split(i, s.cols) }

// Total adds up the parts, in their own memory. It folds the second half onto the first until one
// part is left, so the rounding error grows only with the logarithm of their number.
func (s *Sums) Total() simd.Mat {
	for left := s.parts.Rows; left > 1; {
		folded := left / 2
		left -= folded
		for i := range folded {
			s.set.Add(s.Part(i), s.Part(i), s.Part(left+i))
		}
	}
	return s.Part(0)
}

// Release ends the life of s and its matrices, so that another call can use their memory.
func (s *Sums) Release() { idleSums.Put(s) }
