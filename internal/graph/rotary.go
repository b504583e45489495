package graph

import "github.com/linattn/linattn/internal/neural"

// Rotary returns a rotary embedding for heads of some width, or nil if it has no frequencies.
func (l Loader) Rotary(width int, s neural.RotarySettings) *neural.Rotary {
	if len(s.Frequencies) == 0 {
		return nil
	}
	l.summary.NeedsEveryToken = true
	l.inventory.HasPositions = true
	return neural.NewRotary(l.options.Kernels, width, s)
}

// Rotate returns x with each head turned by its token's position in the sequence. The result is
// x itself if the embedding is nil.
func (p *Pass) Rotate(r *neural.Rotary, x Value) Value {
	if r == nil {
		return x.unchanged()
	}
	y := p.resultFor(x)
	r.Forward(y.view(), x.view(), p.placement.Positions, p.options.Workers)
	if p.tape == nil {
		return y
	}
	return p.record(y, []Value{x}, nil, func(dy Value, dx []Value) {
		r.Backward(dx[0].view(), dy.view(), p.placement.Positions, p.options.Workers)
	})
}
