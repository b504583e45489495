package rowwise

import (
	"iter"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

const (
	bandFloats      = 4 << 10 // a band of each operand stays in the L1 cache while a kernel works on it
	bandsPerTask    = 16      // a run of memory that is long enough for the hardware to prefetch
	floatsPerWorker = 1 << 16 // less than this does not pay for starting a goroutine
)

// A Split divides the rows of a matrix into tasks, and each task into bands. It depends on
// the shape alone, and not on the workers.
type Split struct{ rows, cols, bandRows int }

// SplitOf returns the split of a matrix, which must have columns.
func SplitOf(x simd.View) Split {
	return Split{rows: x.Rows, cols: x.Cols, bandRows: max(bandFloats/x.Cols, 1)}
}

// Tasks returns the number of tasks.
func (s *Split) Tasks() int { return work.CeilDiv(s.rows, bandsPerTask*s.bandRows) }

// Workers returns how many workers a call gets if it asks for so many.
func (s *Split) Workers(asked int) int {
	return work.Workers(asked, float64(s.rows)*float64(s.cols)/floatsPerWorker)
}

// Bands yields the bands of a task, in order.
func (s *Split) Bands(task int) iter.Seq[Band] {
	return func(yield func(Band) bool) {
		start := task * bandsPerTask * s.bandRows
		end := min(start+bandsPerTask*s.bandRows, s.rows)
		for first := start; first < end; first += s.bandRows {
			if !yield(Band{First: first, Rows: min(s.bandRows, end-first)}) {
				return
			}
		}
	}
}

// A Band is the consecutive rows that a kernel gets at once.
type Band struct{ First, Rows int }

// Input returns the band's rows of v: in place if kernels can read them there, and otherwise
// copied to the buffer. The result is empty if v is absent.
func (b Band) Input(set simd.Set, v *simd.View, buffer *simd.Buffer) simd.Mat {
	m, inPlace := v.Readable(b.First, b.Rows)
	if !inPlace && !v.Absent() {
		m = buffer.Mat(b.Rows, v.Cols)
		v.Load(set, m, b.First)
	}
	return m
}

// Output returns a place for the band's rows of a result with so many columns: in v if kernels
// can write them there, and otherwise in the buffer. Once filled, it must be passed to Store.
func (b Band) Output(v *simd.View, cols int, buffer *simd.Buffer) simd.Mat {
	if m, inPlace := v.Writable(b.First, b.Rows); inPlace {
		return m
	}
	return buffer.Mat(b.Rows, cols)
}

// Store copies what Output returned to v, unless it is there already or v is absent.
func (b Band) Store(set simd.Set, v *simd.View, m simd.Mat) {
	if _, inPlace := v.Mat(); !inPlace {
		v.Store(set, b.First, m)
	}
}
