package graph

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// Lerp returns x + t·(z - x), element by element. That goes from x to z as t goes from 0 to 1.
func (p *Pass) Lerp(x, z, t Value) Value {
	y := p.resultFor(x)
	call := lerpCall{set: p.options.Kernels, split: rowwise.SplitOf(x.view()), y: y.Mat, x: x.Mat, z: z.Mat, t: t.Mat}
	call.run((*lerpCall).forward, p.options.Workers)
	if p.tape == nil {
		return y
	}
	return p.recordLerp(y, []Value{x, z, t}, call)
}

// recordLerp has its own copy of the call, which the closure moves to the heap. A step must not pay for that.
func (p *Pass) recordLerp(y Value, inputs []Value, call lerpCall) Value {
	return p.record(y, inputs, nil, func(dy Value, d []Value) {
		call.dy = dy.Mat
		call.dx, call.dz, call.dt = d[0].view(), d[1].view(), d[2].view()
		call.run((*lerpCall).backward, p.options.Workers)
	})
}

// A lerpCall divides the rows among the workers itself, since a kernel of package rowwise has only two inputs.
type lerpCall struct {
	set        simd.Set
	split      rowwise.Split
	y, x, z, t simd.Mat
	dy         simd.Mat
	dx, dz, dt simd.View // Any of them may be absent.
}

var lerpCalls work.Pool[lerpCall, simd.Buffer]

func (c lerpCall) run(do func(*lerpCall, *simd.Buffer, int), workers int) {
	lerpCalls.Run(do, c, c.split.Tasks(), c.split.Workers(workers))
}

func (c *lerpCall) forward(scratch *simd.Buffer, task int) {
	for b := range c.split.Bands(task) {
		x, move := rowsIn(b, c.x), scratch.Mat(b.Rows, c.x.Cols)
		c.set.Subtract(move, rowsIn(b, c.z), x)
		c.set.Product(move, move, rowsIn(b, c.t))
		c.set.Add(rowsIn(b, c.y), x, move)
	}
}

// backward sets dz = t·dy, dx = dy - dz and dt = (z - x)·dy.
func (c *lerpCall) backward(scratch *simd.Buffer, task int) {
	for b := range c.split.Bands(task) {
		dy, d := rowsIn(b, c.dy), scratch.Mat(b.Rows, c.x.Cols)
		c.set.Product(d, dy, rowsIn(b, c.t))
		c.dz.Store(c.set, b.First, d)

		c.set.Subtract(d, dy, d)
		c.dx.Store(c.set, b.First, d)

		c.set.Subtract(d, rowsIn(b, c.z), rowsIn(b, c.x))
		c.set.Product(d, d, dy)
		c.dt.Store(c.set, b.First, d)
	}
}

func rowsIn(b rowwise.Band, m simd.Mat) simd.Mat { return m.RowRange(b.First, b.Rows) }
