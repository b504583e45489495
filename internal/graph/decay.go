package graph

import (
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// A Decay makes gates from a projection, with an A_log for each head and a dt_bias for each gate.
type Decay struct {
	kernel         decayKernel
	logRates, bias *Param
}

type decayKernel interface {
	rowwise.Kernel
	SetWeights(logRates, bias []float32)
	Backward(g rowwise.Gradient[simd.View], dLogRates, dBias simd.View, workers int)
}

// SoftplusDecay loads the gates -exp(A_log)·softplus(x + dt_bias), of which a token has so many.
func (l Loader) SoftplusDecay(heads, gates int) *Decay {
	return l.decay(neural.NewSoftplusDecay(l.options.Kernels, nil, nil), []int{heads}, gates)
}

// KeyDecay is [Loader.SoftplusDecay] for KDA, whose A_log is saved with axes for the batch, the time and the key.
func (l Loader) KeyDecay(heads, gates int) *Decay {
	return l.decay(neural.NewSoftplusDecay(l.options.Kernels, nil, nil), []int{1, 1, heads, 1}, gates)
}

// BoundedDecay is [Loader.KeyDecay] with the gates bound·sigmoid(exp(A_log)·(x + dt_bias)).
func (l Loader) BoundedDecay(heads, gates int, bound float64) *Decay {
	return l.decay(neural.NewBoundedDecay(l.options.Kernels, nil, nil, float32(bound)), []int{1, 1, heads, 1}, gates)
}

func (l Loader) decay(kernel decayKernel, ratesShape []int, gates int) *Decay {
	d := &Decay{
		kernel:   kernel,
		logRates: l.param("A_log", VectorKind, ratesShape...),
		bias:     l.param("dt_bias", VectorKind, gates),
	}
	l.derive(func() { kernel.SetWeights(d.logRates.Value, d.bias.Value) })
	return d
}

// Gates returns the gates that a decay makes of x.
func (p *Pass) Gates(d *Decay, x Value) Value {
	g := p.runByRows(d.kernel, x, Value{})
	if p.tape == nil {
		return g
	}
	return p.record(g, []Value{x, {}}, []*Param{d.logRates, d.bias}, func(dg Value, dx []Value) {
		gradient := rowGradient(dx, dg, x, Value{})
		d.kernel.Backward(gradient, d.logRates.gradientRow(), d.bias.gradientRow(), p.options.Workers)
	})
}

// Rates loads the vector -exp(A_log), by which Mamba-2 turns its time steps into gates.
func (l Loader) Rates(heads int) *Vector {
	return l.mappedVector(l.param("A_log", VectorKind, heads), heads, func(logRate float64) (rate, slope float64) {
		// An infinite rate would make a NaN of a time step of 0.
		rate = -min(math.Exp(logRate), math.MaxFloat32)
		return rate, rate
	})
}
