package graph

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// The operations in this file have no weights, and treat each head of a token alone.

// RepeatHeads returns x with each of its heads, which have some width, so many times in a row.
func (p *Pass) RepeatHeads(x Value, width, times int) Value {
	if times == 1 {
		return x.unchanged()
	}
	set, heads := p.options.Kernels, x.Mat.Cols/width
	y := p.newFor(x, times*x.Mat.Cols)
	for head := range times * heads {
		set.Copy(y.Mat.Columns(head*width, width), x.Mat.Columns(head/times*width, width))
	}
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x}, nil, func(dy Value, dx []Value) {
		set.Fill(dx[0].Mat, 0)
		for head := range times * heads {
			sum := dx[0].Mat.Columns(head/times*width, width)
			set.Add(sum, sum, dy.Mat.Columns(head*width, width))
		}
	})
}

// DotByHead returns the dot product of each of so many heads of x with the same head of z.
func (p *Pass) DotByHead(heads int, x, z Value) Value {
	set := p.options.Kernels
	dots := p.newFor(x, heads)
	rowwise.Run(set, dotByHead(set), dots.view(), x.view(), z.view(), p.options.Workers)
	if p.tape == nil {
		return dots
	}
	return p.record(dots, []Value{x, z}, nil, func(dDots Value, d []Value) {
		rowwise.Backward(set, dotByHead(set), rowGradient(d, dDots, x, z), p.options.Workers)
	})
}

type dotByHead simd.Set

func (k dotByHead) Rows(dst, x, z simd.Mat, _ *simd.Buffer) {
	width := x.Cols / dst.Cols
	simd.Set(k).Fill(dst, 0)
	for i := range x.Rows {
		simd.Set(k).AddDots(dst.Split(i, 1), x.Split(i, width), z.Split(i, width))
	}
}

func (k dotByHead) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	scaleByHead(k).Rows(g.DX, g.Z, g.DY, nil)
	scaleByHead(k).Rows(g.DZ, g.X, g.DY, nil)
}

// A SumNorm is the block that divides each head by the sum of its magnitudes, or by Floor if that is larger.
type SumNorm struct {
	Width int
	Floor float64
}

// Forward implements [Block].
func (n *SumNorm) Forward(p *Pass, x Value) Value { return p.byRows((*sumNorm)(n), x, Value{}) }

type sumNorm SumNorm

func (k *sumNorm) divisor(head []float32) float64 {
	var sum float64
	for _, element := range head {
		sum += math.Abs(float64(element))
	}
	return max(sum, k.Floor)
}

func (k *sumNorm) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	for i := range x.Rows {
		results, heads := dst.Split(i, k.Width), x.Split(i, k.Width)
		for h := range heads.Rows {
			divisor := k.divisor(heads.Row(h))
			for j, element := range heads.Row(h) {
				results.Row(h)[j] = float32(float64(element) / divisor)
			}
		}
	}
}

func (k *sumNorm) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	for i := range g.X.Rows {
		dx, dy, x := g.DX.Split(i, k.Width), g.DY.Split(i, k.Width), g.X.Split(i, k.Width)
		for h := range x.Rows {
			k.backward(dx.Row(h), dy.Row(h), x.Row(h))
		}
	}
}

// backward sets dx = (dy - sign(x)·Σ y·dy)/divisor for one head. At the floor, the divisor is a constant.
func (k *sumNorm) backward(dx, dy, x []float32) {
	divisor := k.divisor(x)
	var dot float64
	if divisor > k.Floor {
		for j := range x {
			dot += float64(x[j]) / divisor * float64(dy[j])
		}
	}
	for j := range x {
		sign := float64(cmp.Compare(x[j], 0))
		dx[j] = float32((float64(dy[j]) - sign*dot) / divisor)
	}
}
