package graph

import "github.com/linattn/linattn/internal/neural"

// LayerNormSettings describe a [LayerNorm].
type LayerNormSettings struct {
	Channels, Groups int // The channels are divided into equal groups.
	Epsilon          float64
	Bias             bool
}

// A LayerNorm is a [Block] that gives each group of a token's channels a mean of 0 and a variance of 1.
// It then applies a weight, and perhaps a bias, for each channel.
type LayerNorm struct {
	kernel       *neural.LayerNorm
	weight, bias *Param // The bias has no elements if there is none.
}

// LayerNorm loads a norm from the tensors name.weight and name.bias.
func (l Loader) LayerNorm(name string, s LayerNormSettings) *LayerNorm {
	n := &LayerNorm{weight: l.param(name+".weight", VectorKind, s.Channels), bias: new(Param)}
	if s.Bias {
		n.bias = l.param(name+".bias", VectorKind, s.Channels)
	}
	if l.err != nil {
		return nil
	}
	l.summary.dividesByZero = l.summary.dividesByZero || s.Epsilon == 0
	n.kernel = neural.NewLayerNorm(l.options.Kernels, s.Channels, s.Groups, s.Epsilon)
	l.derive(func() { n.kernel.SetWeights(n.weight.Value, n.bias.Value) })
	return n
}

// Forward returns the norm of x.
func (n *LayerNorm) Forward(p *Pass, x Value) Value {
	y := p.runByRows(n.kernel, x, Value{})
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x, {}}, []*Param{n.weight, n.bias}, func(dy Value, d []Value) {
		gradient := rowGradient(d, dy, x, Value{})
		n.kernel.Backward(gradient, n.weight.gradientRow(), n.bias.gradientRow(), p.options.Workers)
	})
}
