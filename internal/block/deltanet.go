package block

import "github.com/linattn/linattn/internal/neural"

// GatedDeltaNet is the mixer of Qwen3-Next and Qwen3.5: the delta rule with a gate for each head.
type GatedDeltaNet struct {
	Hidden               int
	KeyHeads, ValueHeads int
	KeyWidth, ValueWidth int
	ConvTaps             int
	NormEpsilon          float64
	OutputGate           neural.Gate

	// Interleaved says that two weights hold all the input projections, with the rows of each
	// key head together, as in Qwen3-Next.
	Interleaved bool
}

func (s GatedDeltaNet) keys() int   { return s.KeyHeads * s.KeyWidth }
func (s GatedDeltaNet) values() int { return s.ValueHeads * s.ValueWidth }
func (s GatedDeltaNet) qkv() int    { return 2*s.keys() + s.values() }

// Shape implements [MixerSettings].
func (s GatedDeltaNet) Shape() Shape {
	return Shape{
		Hidden: s.Hidden,
		Heads:  s.ValueHeads, KeyWidth: s.KeyWidth, ValueWidth: s.ValueWidth,
		ConvChannels: s.qkv(), ConvTaps: s.ConvTaps,
	}
}

// Recurrence implements [MixerSettings].
func (GatedDeltaNet) Recurrence() string { return "gated-deltanet" }

// inputs returns the weights that make q, k, v, z, β and the gate, in that order.
func (s GatedDeltaNet) inputs() []Part {
	if s.Interleaved {
		group := s.ValueHeads / s.KeyHeads
		return []Part{
			Interleaved("in_proj_qkvz", s.KeyHeads, s.KeyWidth, s.KeyWidth, group*s.ValueWidth, group*s.ValueWidth),
			Interleaved("in_proj_ba", s.KeyHeads, group, group),
		}
	}
	return []Part{
		Whole("in_proj_qkv", s.qkv()),
		Whole("in_proj_z", s.values()),
		Whole("in_proj_b", s.ValueHeads),
		Whole("in_proj_a", s.ValueHeads),
	}
}

// Load implements [Settings].
func (s GatedDeltaNet) Load(l Loader) Block {
	return &gatedDeltaNet{
		GatedDeltaNet: s,

		in:    l.Projection(Stack{Cols: s.Hidden, Parts: s.inputs(), ExactRows: 2 * s.ValueHeads}),
		conv:  l.Conv(Stack{Cols: s.ConvTaps, Parts: []Part{Whole("conv1d", s.qkv())}}),
		decay: l.SoftplusDecay(s.ValueHeads, s.ValueHeads),
		norm: l.Norm("norm", s.ValueWidth, neural.NormSettings{
			Channels: s.values(), Groups: s.ValueHeads,
			Epsilon: s.NormEpsilon, Gate: s.OutputGate,
		}),
		out: l.Projection(Dense("out_proj", s.Hidden, s.values())),
	}
}

type gatedDeltaNet struct {
	GatedDeltaNet
	in, out *Projection
	conv    *Conv
	decay   Activation
	norm    *Norm
}

func (m *gatedDeltaNet) Forward(p *Pass, x Value, states *States) Value {
	projected := p.Project(m.in, x).Split()
	qkv := p.Convolve(m.conv, projected.Next(m.qkv()), states).Split()
	z := projected.Next(m.values())
	beta := p.Apply(neural.Sigmoid, projected.Next(m.ValueHeads))
	g := p.Activate(m.decay, projected.Next(m.ValueHeads))

	o := p.Attend(states, Attention{
		Rule:        deltaRule,
		Q:           qkv.Next(m.keys()),
		K:           qkv.Next(m.keys()),
		V:           qkv.Next(m.values()),
		Beta:        beta,
		G:           g,
		NormEpsilon: queryKeyEpsilon,
	})
	return p.Project(m.out, p.Norm(m.norm, o, z))
}
