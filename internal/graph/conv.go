package graph

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Conv is a causal depthwise convolution, whose last inputs are a state in each request's slot.
type Conv struct {
	kernel       *neural.Conv
	weight, bias stackedParams
	history      int // the index of that state
}

// Conv loads a convolution that is followed by an activation. The stack has a row for each channel and a
// column for each tap. With no taps there is no convolution, and the result is nil.
func (l Loader) Conv(s Stack, activation neural.Activation) *Conv {
	if s.Cols == 0 {
		return nil
	}
	c := &Conv{
		weight:  l.stacked(s, ".weight", MatrixKind, 1, s.Cols),
		bias:    l.bias(s),
		history: l.History(s.Cols-1, s.Rows()),
	}
	if l.err != nil {
		return nil
	}
	set := l.options.Kernels
	c.kernel = neural.NewConv(set, s.Rows(), s.Cols, activation)
	l.derive(func() {
		c.kernel.SetRows(0, simd.AsView(rowsOf(c.weight.gather(set), s.Cols)))
		c.kernel.SetBias(c.bias.gather(set))
	})
	return c
}

// History adds a convolution's last inputs to every request's slot, and returns their index there.
func (l Loader) History(tokens, channels int) int { return l.state("history", tokens, channels) }

// Convolve returns a convolution of x, and moves its history on.
func (p *Pass) Convolve(c *Conv, x Value) Value {
	y := p.resultFor(x)
	if p.tape == nil {
		c.kernel.Serve(y.view(), x.view(), p.pool.State(c.history), &p.plan, p.options.Workers)
		return y
	}
	c.kernel.Forward(y.view(), x.view(), p.batch.Offsets, p.options.Workers)
	return p.record(y, []Value{x}, paramsOf(c.weight, c.bias), func(dy Value, dx []Value) {
		dWeight, dBias := c.weight.zeros(), c.bias.zeros()
		d := neural.ConvGradients{
			X:      dx[0].view(),
			Weight: simd.AsView(rowsOf(dWeight, c.kernel.Taps())),
			Bias:   simd.AsView(simd.RowOf(dBias)),
		}
		c.kernel.Backward(d, dy.view(), x.view(), p.batch.Offsets, p.options.Workers)
		c.weight.addGradient(p.options.Kernels, dWeight)
		c.bias.addGradient(p.options.Kernels, dBias)
	})
}
