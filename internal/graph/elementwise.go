package graph

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// The operations in this file have no weights, and treat each token alone.

// runByRows returns a kernel's result, which has the shape of x. z may be the zero Value.
func (p *Pass) runByRows(k rowwise.Kernel, x, z Value) Value {
	y := p.resultFor(x)
	rowwise.Run(p.options.Kernels, k, y.view(), x.view(), z.view(), p.options.Workers)
	return y
}

// rowGradient returns the arguments of a kernel's backward pass, where d has the gradients of x and z.
func rowGradient(d []Value, dy, x, z Value) rowwise.Gradient[simd.View] {
	return rowwise.Gradient[simd.View]{DX: d[0].view(), DZ: d[1].view(), DY: dy.view(), X: x.view(), Z: z.view()}
}

// byRows is the whole operation for a kernel that has no weights.
func (p *Pass) byRows(f neural.Function, x, z Value) Value {
	y := p.runByRows(f, x, z)
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x, z}, nil, func(dy Value, d []Value) {
		rowwise.Backward(p.options.Kernels, f, rowGradient(d, dy, x, z), p.options.Workers)
	})
}

// copy sets dst to x. It is no operation, so it records nothing.
func (p *Pass) copy(dst, x Value) {
	if set := p.options.Kernels; dst.Mat != x.Mat {
		rowwise.Run(set, neural.Identity.On(set), dst.view(), x.view(), simd.View{}, p.options.Workers)
	}
}

// Apply returns a function of each element of x.
func (p *Pass) Apply(f neural.Activation, x Value) Value {
	if f == neural.Identity {
		return x.unchanged()
	}
	return p.byRows(f.On(p.options.Kernels), x, Value{})
}

// Gate returns x·f(z), element by element.
func (p *Pass) Gate(x Value, f neural.Activation, z Value) Value {
	return p.byRows(f.GateOn(p.options.Kernels), x, z)
}

// Add returns x + z.
func (p *Pass) Add(x, z Value) Value { return p.byRows(sum(p.options.Kernels), x, z) }

type sum simd.Set

func (k sum) Rows(dst, x, z simd.Mat, _ *simd.Buffer) { simd.Set(k).Add(dst, x, z) }

func (k sum) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	simd.Set(k).Copy(g.DX, g.DY)
	simd.Set(k).Copy(g.DZ, g.DY)
}

// Multiply returns x·z, element by element.
func (p *Pass) Multiply(x, z Value) Value { return p.byRows(product(p.options.Kernels), x, z) }

type product simd.Set

func (k product) Rows(dst, x, z simd.Mat, _ *simd.Buffer) { simd.Set(k).Product(dst, x, z) }

func (k product) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	simd.Set(k).Product(g.DX, g.DY, g.Z)
	simd.Set(k).Product(g.DZ, g.DY, g.X)
}

// ScaleByHead returns x with each head multiplied by its column of the scales.
func (p *Pass) ScaleByHead(x, scales Value) Value {
	return p.byRows(scaleByHead(p.options.Kernels), x, scales)
}

type scaleByHead simd.Set

func (k scaleByHead) Rows(dst, x, scales simd.Mat, _ *simd.Buffer) {
	width := x.Cols / scales.Cols
	for i := range x.Rows {
		simd.Set(k).ScaleRows(dst.Split(i, width), scales.Split(i, 1), x.Split(i, width))
	}
}

func (k scaleByHead) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	width := g.X.Cols / g.Z.Cols
	simd.Set(k).Fill(g.DZ, 0)
	for i := range g.X.Rows {
		simd.Set(k).AddDots(g.DZ.Split(i, 1), g.DY.Split(i, width), g.X.Split(i, width))
	}
	k.Rows(g.DX, g.DY, g.Z, nil)
}

// A Range is the values that [Pass.Clamp] lets through.
type Range struct{ least, greatest float32 }

// Range returns the values from least to greatest.
func (l Loader) Range(least, greatest float32) *Range {
	l.summary.largestElement = max(l.summary.largestElement, float64(least))
	return &Range{least: least, greatest: greatest}
}

// Clamp returns x with each element outside a range moved to its nearer end.
func (p *Pass) Clamp(r *Range, x Value) Value { return p.byRows((*clamp)(r), x, Value{}) }

type clamp Range

func (k *clamp) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	for i := range x.Rows {
		for j, element := range x.Row(i) {
			dst.Row(i)[j] = min(max(element, k.least), k.greatest)
		}
	}
}

func (k *clamp) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	for i := range g.X.Rows {
		copy(g.DX.Row(i), g.DY.Row(i))
		for j, element := range g.X.Row(i) {
			if element < k.least || element > k.greatest {
				g.DX.Row(i)[j] = 0
			}
		}
	}
}
