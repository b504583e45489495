package block

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// The steps in this file have no weights.

// Apply returns a function of each element of x. It consumes x.
func (p *Pass) Apply(f neural.Activation, x Value) Value {
	return p.byRows(f.On(p.options.Kernels), x, x, Value{})
}

// Gate returns x·f(z), element by element. It consumes x.
func (p *Pass) Gate(x Value, f neural.Activation, z Value) Value {
	return p.byRows(f.GateOn(p.options.Kernels), x, x, z)
}

// Add returns x + y. It consumes x.
func (p *Pass) Add(x, y Value) Value {
	if p.tape != nil {
		return p.recordAdd(x, y)
	}
	neural.Add(p.options.Kernels, x.view(), x.view(), y.view(), p.options.Workers)
	return x
}

// ScaleByHead returns x with each head multiplied by its column of the scales.
func (p *Pass) ScaleByHead(x, scales Value) Value {
	return p.byRows(scaleByHead(p.options.Kernels), p.newFor(x, x.Mat.Cols), x, scales)
}

type scaleByHead simd.Set

func (k scaleByHead) Rows(dst, x, scales simd.Mat, _ *simd.Buffer) {
	width := x.Cols / scales.Cols
	for i := range x.Rows {
		simd.Set(k).ScaleRows(dst.Split(i, width), scales.Split(i, 1), x.Split(i, width))
	}
}
