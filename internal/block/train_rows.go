package block

import (
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// This file has the backward passes of the steps that apply a kernel to each token. A kernel with
// weights is a weightedKernel, and any other is a [rowwise.Differentiable].

// A weightedKernel is a kernel whose backward pass adds to the gradients of its weights.
type weightedKernel interface {
	weights() []*Weight
	backward(g rowwise.Gradient[simd.View], workers int)
}

// recordByRows is [Pass.byRows] on a tape.
func (p *Pass) recordByRows(k rowwise.Kernel, dst, x, z Value) Value {
	if dst.Mat == x.Mat {
		dst = p.newFor(x, x.Mat.Cols)
	}
	rowwise.Run(p.options.Kernels, k, dst.view(), x.view(), z.view(), p.options.Workers)

	weighted, ok := k.(weightedKernel)
	if !ok {
		weighted = weightless{kernels: p.options.Kernels, kernel: k.(rowwise.Differentiable)}
	}
	return p.record(dst, []Value{x, z}, weighted.weights(), func(dy Value, d []Value) {
		g := rowwise.Gradient[simd.View]{DX: d[0].view(), DZ: d[1].view(), DY: dy.view(), X: x.view(), Z: z.view()}
		weighted.backward(g, p.options.Workers)
	})
}

type weightless struct {
	kernels simd.Set
	kernel  rowwise.Differentiable
}

func (weightless) weights() []*Weight { return nil }

func (k weightless) backward(g rowwise.Gradient[simd.View], workers int) {
	rowwise.Backward(k.kernels, k.kernel, g, workers)
}

func (n *Norm) weights() []*Weight { return []*Weight{n.weight} }

func (n *Norm) backward(g rowwise.Gradient[simd.View], workers int) {
	n.Backward(g, n.weight.gradient(), workers)
}

func (d *biasedDecay) weights() []*Weight { return []*Weight{d.logRates, d.bias} }

func (d *biasedDecay) backward(g rowwise.Gradient[simd.View], workers int) {
	d.Backward(g, d.logRates.gradient(), d.bias.gradient(), workers)
}

// backwardWithVector runs the backward pass of a kernel that sums, for each column, the gradient of
// one vector. Each of the vector's elements serves an equal share of the columns.
func backwardWithVector(
	set simd.Set, k rowwise.Differentiable, w *Weight, g rowwise.Gradient[simd.View], workers int,
) {
	if !w.isTrained() {
		rowwise.Backward(set, k, g, workers)
		return
	}
	rowwise.BackwardAndSum(set, k, g, 1, workers, func(totals simd.Mat) {
		shares := totals.Split(0, totals.Cols/len(w.Gradient))
		for i := range w.Gradient {
			var sum float64
			for _, term := range shares.Row(i) {
				sum += float64(term)
			}
			w.Gradient[i] += float32(sum)
		}
	})
}

func (k *stepDecay) weights() []*Weight { return []*Weight{k.logRates} }

func (k *stepDecay) backward(g rowwise.Gradient[simd.View], workers int) {
	backwardWithVector(k.kernels, k, k.logRates, g, workers)
}

func (k *stepDecay) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer) {
	k.scaleColumns.BackwardRows(g, sums, scratch)
	if sums.Rows > 0 {
		// A gate is its own derivative by A_log, and DX has the rate in it already.
		k.kernels.AddProduct(sums.Repeat(g.X.Rows), g.DX, g.X)
	}
}

func (k *timeStep) weights() []*Weight { return []*Weight{k.weight} }

func (k *timeStep) backward(g rowwise.Gradient[simd.View], workers int) {
	backwardWithVector(k.kernels, k, k.weight, g, workers)
}

func (k *timeStep) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer) {
	steps := scratch.Mat(g.X.Rows, g.X.Cols)
	k.kernels.Add(steps, g.X, simd.RowOf(k.bias).Repeat(g.X.Rows))
	k.kernels.Sigmoid(g.DX, steps)
	k.kernels.Product(g.DX, g.DX, g.DY)
	k.kernels.Softplus(steps, steps)
	for i := range steps.Rows {
		for h, step := range steps.Row(i) {
			if step < k.least || step > k.greatest {
				g.DX.Row(i)[h] = 0
			}
		}
	}
	if sums.Rows > 0 {
		k.kernels.AddRows(sums, g.DX)
	}
}

func (k *Skip) weights() []*Weight { return []*Weight{k.weight} }

func (k *Skip) backward(g rowwise.Gradient[simd.View], workers int) {
	backwardWithVector(k.kernels, k, k.weight, g, workers)
}

// BackwardRows implements [rowwise.Differentiable]. Z is what the skip carries over.
func (k *Skip) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, _ *simd.Buffer) {
	k.kernels.Copy(g.DX, g.DY)
	k.kernels.Product(g.DZ, g.DY, simd.RowOf(k.factors).Repeat(g.X.Rows))
	if sums.Rows > 0 {
		k.kernels.AddProduct(sums.Repeat(g.X.Rows), g.DY, g.Z)
	}
}

func (k *scaleColumns) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	k.Rows(g.DX, g.DY, simd.Mat{}, nil)
}

func (k scaleByHead) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, _ *simd.Buffer) {
	width := g.X.Cols / g.Z.Cols
	simd.Set(k).Fill(g.DZ, 0)
	for i := range g.X.Rows {
		simd.Set(k).AddDots(g.DZ.Split(i, 1), g.DY.Split(i, width), g.X.Split(i, width))
	}
	k.Rows(g.DX, g.DY, g.Z, nil)
}
