// Package rowwise applies a function to the rows of matrices, on any views and on the workers.
// [Run] and [Backward] trust their arguments, while [Apply] and [ApplyBackward] check them first.
package rowwise

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Kernel sets some rows of dst from the same rows of x and y. dst may be either input, and
// y has no columns if the call has only one.
type Kernel interface {
	Rows(dst, x, y simd.Mat, scratch *simd.Buffer)
}

// Run applies a kernel to views with equally many rows. y may be absent. It runs on up to so
// many workers, where 0 means as many as pay.
func Run(set simd.Set, k Kernel, dst, x, y simd.View, workers int) {
	if x.Rows == 0 || x.Cols == 0 {
		return
	}
	c := call{set: set, kernel: k, dst: dst, x: x, y: y, Split: SplitOf(x)}
	calls.Run((*call).do, c, c.Tasks(), c.Workers(workers))
}

type call struct {
	set       simd.Set
	kernel    Kernel
	dst, x, y simd.View
	Split
}

type scratch struct{ dst, x, y, kernel simd.Buffer }

var calls work.Pool[call, scratch]

func (c *call) do(s *scratch, task int) {
	for b := range c.Bands(task) {
		dst := b.Output(&c.dst, c.dst.Cols, &s.dst)
		x := b.Input(c.set, &c.x, &s.x)
		y := b.Input(c.set, &c.y, &s.y)
		c.kernel.Rows(dst, x, y, &s.kernel)
		b.Store(c.set, &c.dst, dst)
	}
}
