package graph

import (
	"math"

	"github.com/linattn/linattn/internal/neural"
)

// A Norm is an RMS norm, perhaps with a gate. One with no gate is a [Block].
type Norm struct {
	kernel *neural.RMSNorm
	weight *Param
}

// Norm loads a norm from the tensor name.weight. That has so many elements: one for each
// channel, or for each channel of one group if all groups share it.
func (l Loader) Norm(name string, length int, s neural.NormSettings) *Norm {
	return l.norm(l.param(name+".weight", VectorKind, length), s)
}

// UnweightedNorm returns a norm that has no tensor, as if its weight were ones.
func (l Loader) UnweightedNorm(s neural.NormSettings) *Norm {
	return l.norm(&Param{Value: []float32{1}}, s)
}

// L2Norm returns the norm x/√(Σx² + ε) of each head. An RMS norm has the mean of the squares in place of
// their sum, which a fixed weight makes up for.
func (l Loader) L2Norm(heads, width int, epsilon float64) *Norm {
	s := neural.NormSettings{Channels: heads * width, Groups: heads, Epsilon: epsilon / float64(width)}
	return l.norm(&Param{Value: []float32{float32(1 / math.Sqrt(float64(width)))}}, s)
}

func (l Loader) norm(weight *Param, s neural.NormSettings) *Norm {
	if l.err != nil {
		return nil
	}
	l.summary.dividesByZero = l.summary.dividesByZero || s.Epsilon == 0
	n := &Norm{kernel: neural.NewRMSNorm(l.options.Kernels, weight.Value, s), weight: weight}
	l.derive(func() { n.kernel.SetWeight(weight.Value) })
	return n
}

// Forward returns the norm of x.
func (n *Norm) Forward(p *Pass, x Value) Value { return p.GatedNorm(n, x, Value{}) }

// GatedNorm returns the norm of x, gated by z. That is the zero Value if the norm has no gate.
func (p *Pass) GatedNorm(n *Norm, x, z Value) Value {
	y := p.runByRows(n.kernel, x, z)
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x, z}, []*Param{n.weight}, func(dy Value, d []Value) {
		n.kernel.Backward(rowGradient(d, dy, x, z), n.weight.gradientRow(), p.options.Workers)
	})
}
