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

	InBias, ConvBias, OutBias bool
	MinStep, MaxStep          float32 // Δ is clamped to these
	SkipByChannel             bool    // D has an element for each channel, not for each head

	// NormGroups is how many groups of channels the output's norm has. With 0 there is no
	// norm, and the output is only multiplied by SiLU(z).
	NormGroups  int
	NormEpsilon float64
	NormGate    neural.Gate

	Multipliers Mamba2Multipliers
}

// Mamba2Multipliers scale the mixer's input, and each part of its projection. Each is 0 if
// there is none. Only Falcon-H1 has them.
type Mamba2Multipliers struct{ Input, Z, X, B, C, Step float64 }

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
func (s Mamba2) Recurrence() string {
	text := fmt.Sprint("mamba2 ", s.MinStep, s.MaxStep)
	if m := s.Multipliers; m != (Mamba2Multipliers{}) {
		text += fmt.Sprint(" ", m.Input, m.X, m.B, m.C, m.Step)
	}
	return text
}

// Load implements [Settings].
func (s Mamba2) Load(l Loader) Block {
	in := Dense("in_proj", s.channels()+s.xBC()+s.Heads, s.Hidden).WithBias(s.InBias)
	in.ExactRows = s.Heads
	out := Dense("out_proj", s.Hidden, s.channels()).WithBias(s.OutBias)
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
	m.inputMultiplier = l.Multiplier(Span{Cols: s.Hidden, Factor: s.Multipliers.Input})
	m.projectionMultiplier = l.Multiplier(
		Span{Cols: s.channels(), Factor: s.Multipliers.Z},
		Span{Cols: s.channels(), Factor: s.Multipliers.X},
		Span{Cols: s.keys(), Factor: s.Multipliers.B},
		Span{Cols: s.keys(), Factor: s.Multipliers.C},
		Span{Cols: s.Heads, Factor: s.Multipliers.Step},
	)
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
	in, out     *Projection
	conv        *Conv
	step, decay Activation
	skip        *Skip
	norm        *Norm // or nil

	inputMultiplier, projectionMultiplier *Multiplier
}

func (m *mamba2) Forward(p *Pass, u Value, states *States) Value {
	u = p.Scale(m.inputMultiplier, u)
	projected := p.Scale(m.projectionMultiplier, p.Project(m.in, u)).Split()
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
		return p.Project(m.out, p.Gate(y, neural.SiLU, z))
	}
	return p.Project(m.out, p.Norm(m.norm, y, z))
}
