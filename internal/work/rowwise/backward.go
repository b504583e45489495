package rowwise

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Gradient holds the matrices of the backward pass of y = f(x, z).
type Gradient[M any] struct {
	DX, DZ M // are set to the gradients of the inputs; each may be the very same as DY, X or Z
	DY     M // the gradient of the result
	X, Z   M // the inputs of the forward pass; Z is absent if f has only one
}

// A Differentiable is the backward pass of a [Kernel].
type Differentiable interface {
	// BackwardRows sets some rows of g.DX, and of g.DZ if there is a Z. Unless sums has no rows,
	// it adds the rows' share of its weights' gradients to them.
	BackwardRows(g Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer)
}

// Backward runs a backward pass on views with equally many rows, on up to so many workers. DX and
// DZ may be absent, and are then dropped.
func Backward(set simd.Set, k Differentiable, g Gradient[simd.View], workers int) {
	BackwardAndSum(set, k, g, 0, workers, nil)
}

// BackwardAndSum is like [Backward] for a kernel with weights. The kernel adds to so many rows of
// sums, which are as wide as X, and use gets their totals. It may overwrite them, but not keep
// them. It is not called if there are no tokens or no sums.
func BackwardAndSum(
	set simd.Set, k Differentiable, g Gradient[simd.View], sums, workers int, use func(totals simd.Mat),
) {
	if g.X.Rows == 0 || g.X.Cols == 0 {
		return
	}
	c := backwardCall{set: set, kernel: k, Gradient: g, Split: SplitOf(g.X)}
	if sums > 0 {
		c.sums = NewSums(set, c.Tasks(), sums, g.X.Cols)
		defer c.sums.Release()
	}
	backwardCalls.Run((*backwardCall).do, c, c.Tasks(), c.Workers(workers))
	if sums > 0 {
		use(c.sums.Total())
	}
}

type backwardCall struct {
	set    simd.Set
	kernel Differentiable
	sums   *Sums // or nil
	Gradient[simd.View]
	Split
}

type backwardScratch struct {
	Gradient[simd.Buffer]
	kernel simd.Buffer
}

var backwardCalls work.Pool[backwardCall, backwardScratch]

func (c *backwardCall) do(s *backwardScratch, task int) {
	var sums simd.Mat
	if c.sums != nil {
		sums = c.sums.Part(task)
		c.set.Fill(sums, 0)
	}
	for b := range c.Bands(task) {
		g := Gradient[simd.Mat]{
			DX: b.Output(&c.DX, c.X.Cols, &s.DX),
			DZ: b.Output(&c.DZ, c.Z.Cols, &s.DZ),
			DY: b.Input(c.set, &c.DY, &s.DY),
			X:  b.Input(c.set, &c.X, &s.X),
			Z:  b.Input(c.set, &c.Z, &s.Z),
		}
		c.kernel.BackwardRows(g, sums, &s.kernel)
		b.Store(c.set, &c.DX, g.DX)
		b.Store(c.set, &c.DZ, g.DZ)
	}
}
