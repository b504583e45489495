package neural

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// These are the rows of the sums of a decay's backward pass. Each has an element for each gate.
const (
	sumOfA = iota
	sumOfBias
)

// decayBackward runs the backward pass of a decay that has an A and a bias.
func decayBackward(
	set simd.Set, k rowwise.Differentiable, g rowwise.Gradient[simd.View], dA, dBias simd.View, workers int,
) {
	rowwise.BackwardAndSum(set, k, g, sumsFor(dA, dBias), workers, func(totals simd.Mat) {
		accumulate(set, dBias, totals.RowRange(sumOfBias, 1))
		if dA.Absent() {
			return
		}

		// An element of A serves all the gates of its head.
		heads := totals.Split(sumOfA, totals.Cols/dA.Cols)
		sums := totals.Row(sumOfA)[:heads.Rows]
		for h := range sums {
			var sum float64
			for _, term := range heads.Row(h) {
				sum += float64(term)
			}
			sums[h] = float32(sum)
		}
		accumulate(set, dA, simd.RowOf(sums))
	})
}

// Backward sets the gradient of x, and adds those of A and the bias to dA and dBias, which are
// one row each. Any of the three may be absent.
func (d *SoftplusDecay) Backward(g rowwise.Gradient[simd.View], dA, dBias simd.View, workers int) {
	decayBackward(d.set, d, g, dA, dBias, workers)
}

// BackwardRows implements [rowwise.Differentiable].
func (d *SoftplusDecay) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer) {
	terms := scratch.Mat(g.X.Rows, g.X.Cols)
	if sums.Rows > 0 {
		// A gate is its own derivative by A.
		d.Rows(terms, g.X, simd.Mat{}, nil)
		d.set.Product(terms, terms, g.DY)
		d.set.AddRows(sums.RowRange(sumOfA, 1), terms)
	}
	d.slopes(terms, g.X)
	d.set.Product(g.DX, g.DY, terms)
	if sums.Rows > 0 {
		d.set.AddRows(sums.RowRange(sumOfBias, 1), g.DX)
	}
}

// slopes sets dst to the derivatives of the gates by x, which are -exp(A)·sigmoid(x + bias).
func (d *SoftplusDecay) slopes(dst, x simd.Mat) {
	d.set.Add(dst, x, simd.RowOf(d.bias).Repeat(x.Rows))
	if d.extreme {
		d.timesRates(dst, logSigmoid)
		return
	}
	d.set.Sigmoid(dst, dst)
	d.set.Product(dst, dst, simd.RowOf(d.rates).Repeat(x.Rows))
}

func logSigmoid(x float64) float64 { return -simd.WideSoftplus(-x) }

// Backward is like [SoftplusDecay.Backward].
func (d *BoundedDecay) Backward(g rowwise.Gradient[simd.View], dA, dBias simd.View, workers int) {
	decayBackward(d.set, d, g, dA, dBias, workers)
}

// BackwardRows implements [rowwise.Differentiable].
func (d *BoundedDecay) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer) {
	spare := spareLike(g.X, 2, scratch)
	biased, slopes := spare.next(), spare.next()
	rates := simd.RowOf(d.rates).Repeat(g.X.Rows)
	d.set.Add(biased, g.X, simd.RowOf(d.bias).Repeat(g.X.Rows))
	d.set.Product(slopes, biased, rates)
	d.set.SigmoidSlope(slopes, slopes)
	d.set.Product(slopes, slopes, rates)
	d.set.Scale(slopes, slopes, d.bound)
	d.set.Product(g.DX, g.DY, slopes)
	if sums.Rows > 0 {
		// The derivative by A is x + bias times that by x.
		d.set.Product(biased, biased, g.DX)
		d.set.AddRows(sums.RowRange(sumOfA, 1), biased)
		d.set.AddRows(sums.RowRange(sumOfBias, 1), g.DX)
	}
}

// LogSigmoidBackward returns the backward pass of the gates log(sigmoid(x))/tau.
func LogSigmoidBackward(set simd.Set, tau float64) rowwise.Differentiable {
	return &logSigmoidKernel{set: set, scale: float32(min(1/tau, math.MaxFloat32))}
}

type logSigmoidKernel struct {
	set   simd.Set
	scale float32
}

func (k *logSigmoidKernel) BackwardRows(g rowwise.Gradient[simd.Mat], _ simd.Mat, scratch *simd.Buffer) {
	slopes := scratch.Mat(g.X.Rows, g.X.Cols)
	k.set.Scale(slopes, g.X, -1)
	k.set.Sigmoid(slopes, slopes)
	k.set.Scale(slopes, slopes, k.scale)
	k.set.Product(g.DX, g.DY, slopes)
}
