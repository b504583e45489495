package rowwise

import (
	"iter"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

const (
	blockFloats     = 4 << 10 // a block of each operand stays in the L1 cache between a kernel's steps
	blocksPerTask   = 16      // a run of memory that is long enough for the hardware to prefetch
	floatsPerWorker = 1 << 16 // less than this does not pay for starting a goroutine
)

// A split divides the rows of a matrix into tasks, and each task into blocks. It depends on
// the shape alone, and not on the workers.
type split struct{ rows, cols, blockRows int }

func splitOf(x simd.View) split {
	return split{rows: x.Rows, cols: x.Cols, blockRows: max(blockFloats/x.Cols, 1)}
}

func (s *split) tasks() int { return work.CeilDiv(s.rows, blocksPerTask*s.blockRows) }

func (s *split) workers(asked int) int {
	return work.Workers(asked, float64(s.rows)*float64(s.cols)/floatsPerWorker)
}

// blocks yields the blocks of a task, in order.
func (s *split) blocks(task int) iter.Seq[block] {
	return func(yield func(block) bool) {
		start := task * blocksPerTask * s.blockRows
		end := min(start+blocksPerTask*s.blockRows, s.rows)
		for first := start; first < end; first += s.blockRows {
			if !yield(block{first: first, rows: min(s.blockRows, end-first)}) {
				return
			}
		}
	}
}

// A block is the rows that a kernel gets at once.
type block struct{ first, rows int }

// input returns the block's rows of v: in place if kernels can read them there, and otherwise
// copied to the buffer. The result is empty if v is absent.
func (b block) input(set simd.Set, v *simd.View, buffer *simd.Buffer) simd.Mat {
	m, inPlace := v.Readable(b.first, b.rows)
	if !inPlace && !v.Absent() {
		m = buffer.Mat(b.rows, v.Cols)
		v.Load(set, m, b.first)
	}
	return m
}

// output is like input for rows that will be overwritten, and then passed to store.
func (b block) output(v *simd.View, buffer *simd.Buffer) simd.Mat {
	m, inPlace := v.Writable(b.first, b.rows)
	if !inPlace && !v.Absent() {
		m = buffer.Mat(b.rows, v.Cols)
	}
	return m
}

// store copies what output returned to v, unless it is there already.
func (b block) store(set simd.Set, v *simd.View, m simd.Mat) {
	if _, inPlace := v.Mat(); !inPlace {
		v.Store(set, b.first, m)
	}
}
