package block

import "github.com/linattn/linattn/internal/neural"

// Rotate returns x with each head turned by its token's position in the sequence. The result is
// x itself if there is no embedding. It consumes x.
func (p *Pass) Rotate(r *neural.Rotary, x Value) Value {
	if r == nil {
		return x
	}
	if p.tape != nil {
		return p.recordRotate(r, x)
	}
	r.Forward(x.view(), x.view(), p.context.positions, p.options.Workers)
	return x
}
