package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/tensor"
)

// Lightning is the mixer of MiniMax: a constant decay for each head, and no convolution.
type Lightning struct {
	Hidden       int
	Heads, Width int
	Gamma        *tensor.Tensor[float32] // [Heads], the log decays
}

func (s Lightning) channels() int { return s.Heads * s.Width }

// Shape implements [MixerSettings].
func (s Lightning) Shape() Shape {
	return Shape{Hidden: s.Hidden, Heads: s.Heads, KeyWidth: s.Width, ValueWidth: s.Width}
}

// Recurrence implements [MixerSettings]. The first head's decay settles those of the others.
func (s Lightning) Recurrence() string { return fmt.Sprintf("lightning %.6g", s.Gamma.At(0)) }

// Load implements [Settings].
func (s Lightning) Load(l Loader) Block {
	const normEpsilon = 1e-6 // neither transformers nor the authors give this norm rms_norm_eps
	inputs := []Part{
		Interleaved("qkv_proj", s.Heads, s.Width, s.Width, s.Width),
		Whole("output_gate", s.channels()),
	}
	return &lightning{
		Lightning: s,

		in: l.Projection(Stack{Cols: s.Hidden, Parts: inputs}),
		norm: l.Norm("norm", s.channels(), neural.NormSettings{
			Channels: s.channels(), Groups: 1,
			Epsilon: normEpsilon, Gate: neural.SigmoidAfter,
		}),
		out: l.Projection(Dense("out_proj", s.Hidden, s.channels())),
	}
}

type lightning struct {
	Lightning
	in, out *Projection
	norm    *Norm
}

func (m *lightning) Forward(p *Pass, x Value, states *States) Value {
	projected := p.Project(m.in, x).Split()
	qkv := p.Apply(neural.SiLU, projected.Next(3*m.channels())).Split()
	z := projected.Next(m.channels())

	o := p.Attend(states, Attention{
		Rule:  glaRule,
		Q:     qkv.Next(m.channels()),
		K:     qkv.Next(m.channels()),
		V:     qkv.Next(m.channels()),
		Gamma: m.Gamma,
		Scale: 1,
	})
	return p.Project(m.out, p.Norm(m.norm, o, z))
}
