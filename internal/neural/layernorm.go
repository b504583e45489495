package neural

import (
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// A LayerNorm computes weight·(x - mean)/√(variance + ε) + bias, with a mean and a variance for each group of
// channels. With several groups it is also called a group norm. It is a kernel for package rowwise.
type LayerNorm struct {
	rms  *RMSNorm  // of x - mean
	ones []float32 // as wide as a group
	bias []float32 // or nil
}

// NewLayerNorm returns a norm whose weight is 1, and which has no bias.
func NewLayerNorm(set simd.Set, channels, groups int, epsilon float64) *LayerNorm {
	ones := slices.Repeat([]float32{1}, channels/groups)
	settings := NormSettings{Channels: channels, Groups: groups, Epsilon: epsilon}
	return &LayerNorm{rms: NewRMSNorm(set, ones, settings), ones: ones}
}

// SetWeights copies a weight and a bias, which have an element for each channel. The bias may be nil.
func (n *LayerNorm) SetWeights(weight, bias []float32) {
	n.rms.SetWeight(weight)
	n.bias = slices.Clone(bias)
}

// Rows sets dst to the norm of x.
func (n *LayerNorm) Rows(dst, x, _ simd.Mat, scratch *simd.Buffer) {
	n.centre(dst, x, scratch)
	n.rms.Rows(dst, dst, simd.Mat{}, scratch)
	if n.bias != nil {
		n.rms.set.Add(dst, dst, simd.RowOf(n.bias).Repeat(x.Rows))
	}
}

// centre sets dst to x less the mean of each group. dst may be x.
func (n *LayerNorm) centre(dst, x simd.Mat, scratch *simd.Buffer) {
	set := n.rms.set
	ones := simd.RowOf(n.ones).Repeat(n.rms.Groups)
	shifts := scratch.Mat(1, n.rms.Groups)
	for i := range x.Rows {
		groups := n.rms.groups(x, i)
		set.Fill(shifts, 0)
		set.AddDots(shifts.Column(), groups, ones)
		set.Scale(shifts, shifts, -1/float32(groups.Cols))
		set.AddScaled(n.rms.groups(dst, i), groups, shifts.Column(), ones)
	}
}

// Backward sets the gradient of x, which must not share memory with that of the result. It adds those of the
// weight and the bias to a row each. Any of the three may be absent.
func (n *LayerNorm) Backward(g rowwise.Gradient[simd.View], dWeight, dBias simd.View, workers int) {
	set := n.rms.set
	rowwise.BackwardAndSum(set, n, g, sumsFor(dWeight, dBias), workers, func(totals simd.Mat) {
		accumulate(set, dWeight, totals.Top(1))
		accumulate(set, dBias, totals.RowRange(1, 1))
	})
}

// BackwardRows implements [rowwise.Differentiable]. The sums are the gradients of the weight and the bias.
func (n *LayerNorm) BackwardRows(g rowwise.Gradient[simd.Mat], sums simd.Mat, scratch *simd.Buffer) {
	if sums.Rows > 0 {
		n.rms.set.AddRows(sums.RowRange(1, 1), g.DY)
		sums = sums.Top(1)
	}
	n.centre(g.DX, g.X, scratch)
	g.X = g.DX
	n.rms.BackwardRows(g, sums, scratch)
	n.centre(g.DX, g.DX, scratch) // Centring is a symmetric matrix, so it is its own backward pass.
}
