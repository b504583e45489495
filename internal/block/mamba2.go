package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/neural"
)

// Mamba2 is the SSD mixer, which several families share:
//
//	hₜ = exp(Δₜ·A)·hₜ₋₁ + Δₜ·Bₜxₜᵀ        yₜ = hₜᵀCₜ + D·xₜ
type Mamba2 struct {
	Hidden       int
	Heads, Width int
	StateSize    int
	Groups       int // of heads that share B and C
	ConvTaps     int

	ProjectionBias, ConvBias bool
	MinStep, MaxStep         float32 // Δ is clamped to these
	SkipByChannel            bool    // D has an element for each channel, not for each head

	// NormGroups is how many groups of channels the output's norm has. With 0 there is no
	// norm, and the output is only multiplied by SiLU(z).
	NormGroups  int
	NormEpsilon float64
	NormGate    neural.Gate
}

func (s Mamba2) channels() int { return s.Heads * s.Width }
func (s Mamba2) keys() int     { return s.Groups * s.StateSize }
func (s Mamba2) xBC() int      { return s.channels() + 2*s.keys() }

// Shape implements [MixerSettings].
func (s Mamba2) Shape() Shape {
	return Shape{
		Hidden: s.Hidden,
		Heads:  s.Heads, KeyWidth: s.StateSize, ValueWidth: s.Width,
		ConvChannels: s.xBC(), ConvTaps: s.ConvTaps,
	}
}

// Recurrence implements [MixerSettings].
func (s Mamba2) Recurrence() string { return fmt.Sprint("mamba2 ", s.MinStep, s.MaxStep) }

// Load implements [MixerSettings].
func (s Mamba2) Load(l Loader) Mixer {
	in := Dense("in_proj", s.channels()+s.xBC()+s.Heads, s.Hidden)
	in.Bias = s.ProjectionBias
	out := Dense("out_proj", s.Hidden, s.channels())
	out.Bias = s.ProjectionBias
	skips := s.Heads
	if s.SkipByChannel {
		skips = s.channels()
	}

	m := &mamba2{
		Mamba2: s,

		in:    l.Projection(in),
		conv:  l.Conv(Stack{Cols: s.ConvTaps, Parts: []Part{Whole("conv1d", s.xBC())}, Bias: s.ConvBias}),
		step:  l.TimeStep(s.Heads, s.MinStep, s.MaxStep),
		decay: l.StepDecay(s.Heads),
		skip:  l.Skip(skips, s.channels()),
		out:   l.Projection(out),
	}
	if s.NormGroups > 0 {
		m.norm = l.Norm("norm", s.channels(), neural.NormSettings{
			Channels: s.channels(), Groups: s.NormGroups,
			Epsilon: s.NormEpsilon, Gate: s.NormGate,
		})
	}
	return m
}

type mamba2 struct {
	Mamba2
	in, out     *neural.Linear
	conv        *neural.Conv
	step, decay Activation
	skip        *Skip
	norm        *neural.RMSNorm // or nil
}

func (m *mamba2) Mix(p *Pass, u Value, states *States) Value {
	projected := p.Project(m.in, u).Split()
	z := projected.Next(m.channels())
	xBC := p.Convolve(m.conv, projected.Next(m.xBC()), states).Split()
	step := p.Activate(m.step, projected.Next(m.Heads))
	x := xBC.Next(m.channels())
	b := xBC.Next(m.keys())
	c := xBC.Next(m.keys())

	v := p.ScaleByHead(x, step)
	g := p.Activate(m.decay, step)
	y := p.Attend(states, Attention{Rule: glaRule, Q: c, K: b, V: v, G: g, Scale: 1})
	y = p.AddSkip(m.skip, y, x)
	if m.norm == nil {
		return p.Project(m.out, p.Multiply(y, p.SiLU(z)))
	}
	return p.Project(m.out, p.Norm(m.norm, y, z))
}
