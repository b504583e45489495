package block

import (
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// An Activation is a function of each element of a token, with weights for each column.
type Activation interface{ rowwise.Kernel }

// Activate returns an activation of x. It consumes x.
func (p *Pass) Activate(a Activation, x Value) Value { return p.byRows(a, x, x, Value{}) }

// SoftplusDecay loads the gates -exp(A_log)·softplus(x + dt_bias), of which a token has so many.
func (l Loader) SoftplusDecay(heads, gates int) Activation {
	a, bias := l.vector("A_log", heads), l.vector("dt_bias", gates)
	if l.err != nil {
		return nil
	}
	return l.biasedDecay(neural.NewSoftplusDecay(l.kernels, a, bias))
}

// BoundedDecay loads the gates bound·sigmoid(exp(A_log)·(x + dt_bias)).
func (l Loader) BoundedDecay(heads, gates int, bound float64) Activation {
	a, bias := l.vector("A_log", heads), l.vector("dt_bias", gates)
	if l.err != nil {
		return nil
	}
	return l.biasedDecay(neural.NewBoundedDecay(l.kernels, a, bias, float32(bound)))
}

// A biasedDecay is either of those two, with the weights that it was made from.
type biasedDecay struct {
	decayKernel
	logRates, bias *Weight // only in training
}

type decayKernel interface {
	rowwise.Kernel
	Backward(g rowwise.Gradient[simd.View], dA, dBias simd.View, workers int)
}

func (l Loader) biasedDecay(k decayKernel) Activation {
	return &biasedDecay{decayKernel: k, logRates: l.weight("A_log"), bias: l.weight("dt_bias")}
}

// StepDecay loads Mamba-2's gates -exp(A_log)·Δ.
func (l Loader) StepDecay(heads int) Activation {
	rates := l.vector("A_log", heads)
	for h, logRate := range rates {
		// An infinite rate would make a NaN of a step of 0.
		rates[h] = -float32(min(math.Exp(float64(logRate)), math.MaxFloat32))
	}
	scale := scaleColumns{kernels: l.kernels, factors: rates}
	return &stepDecay{scaleColumns: scale, logRates: l.weight("A_log")}
}

type stepDecay struct {
	scaleColumns
	logRates *Weight // only in training
}

// TimeStep loads Mamba-2's Δ = softplus(x + dt_bias), clamped to a range.
func (l Loader) TimeStep(heads int, least, greatest float32) Activation {
	l.largestElement = max(l.largestElement, float64(least))
	bias := l.vector("dt_bias", heads)
	return &timeStep{kernels: l.kernels, bias: bias, least: least, greatest: greatest, weight: l.weight("dt_bias")}
}

type timeStep struct {
	kernels         simd.Set
	bias            []float32
	least, greatest float32
	weight          *Weight // the bias, only in training
}

func (k *timeStep) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	k.kernels.Add(dst, x, simd.RowOf(k.bias).Repeat(x.Rows))
	k.kernels.Softplus(dst, dst)
	for i := range dst.Rows {
		steps := dst.Row(i)
		for h, step := range steps {
			steps[h] = min(max(step, k.least), k.greatest)
		}
	}
}
