package block

import "github.com/linattn/linattn/internal/neural"

// A Conv is a causal depthwise convolution, followed by SiLU.
type Conv struct {
	conv         *neural.Conv
	weight, bias *Weight // only in training
}

// Conv loads a convolution. The stack has one part, with a row for each channel and a column
// for each tap.
func (l Loader) Conv(s Stack) *Conv {
	s.depthwise = true
	l.stackFormat(s)
	if l.err != nil {
		return nil
	}
	conv := neural.NewConv(l.kernels, s.Rows(), s.Cols, neural.SiLU)
	l.readStack(s, conv.SetRows)
	conv.SetBias(l.bias(s))
	name := s.Parts[0].name
	return &Conv{conv: conv, weight: l.weight(name + ".weight"), bias: l.weight(name + ".bias")}
}

// Convolve returns a convolution of x, and moves the states' histories on. It consumes x.
func (p *Pass) Convolve(c *Conv, x Value, states *States) Value {
	if p.tape != nil {
		return p.recordConvolve(c, x)
	}
	c.conv.Serve(x.view(), x.view(), states.history, &p.plan, p.options.Workers)
	return x
}
