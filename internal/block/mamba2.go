package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/graph"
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
	MinDelta, MaxDelta        float32 // Δ is clamped to these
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
type Mamba2Multipliers struct{ Input, Z, X, B, C, Delta float64 }

func (s Mamba2) channels() int { return s.Heads * s.Width }
func (s Mamba2) keys() int     { return s.Groups * s.StateSize }
func (s Mamba2) xBC() int      { return s.channels() + 2*s.keys() }

// Recurrence implements [Mixer].
func (s Mamba2) Recurrence() string {
	text := fmt.Sprint("mamba2 ", s.MinDelta, s.MaxDelta)
	if m := s.Multipliers; m != (Mamba2Multipliers{}) {
		text += fmt.Sprint(" ", m.Input, m.X, m.B, m.C, m.Delta)
	}
	return text
}

// Load implements [Mixer].
func (s Mamba2) Load(l graph.Loader) graph.Block {
	in := graph.Dense("in_proj", s.channels()+s.xBC()+s.Heads, s.Hidden).WithBias(s.InBias)
	in.ExactRows = s.Heads
	out := graph.Dense("out_proj", s.Hidden, s.channels()).WithBias(s.OutBias)
	skips := s.Heads
	if s.SkipByChannel {
		skips = s.channels()
	}

	m := &mamba2{
		Mamba2: s,

		rule: l.Recurrence(graph.Operator{
			Rule:  graph.GLA,
			Heads: s.Heads, KeyWidth: s.StateSize, ValueWidth: s.Width,
			Scale: 1,
		}),
		in:         l.Projection(in),
		conv:       l.Conv(graph.Dense("conv1d", s.xBC(), s.ConvTaps).WithBias(s.ConvBias), neural.SiLU),
		deltaBias:  l.Vector("dt_bias", s.Heads, s.Heads),
		deltaRange: l.Range(s.MinDelta, s.MaxDelta),
		rates:      l.Rates(s.Heads),
		skip:       l.Vector("D", s.channels(), skips),
		out:        l.Projection(out),
	}
	m.inputMultiplier = l.Multiplier(graph.Span{Cols: s.Hidden, Factor: s.Multipliers.Input})
	m.projectionMultiplier = l.Multiplier(
		graph.Span{Cols: s.channels(), Factor: s.Multipliers.Z},
		graph.Span{Cols: s.channels(), Factor: s.Multipliers.X},
		graph.Span{Cols: s.keys(), Factor: s.Multipliers.B},
		graph.Span{Cols: s.keys(), Factor: s.Multipliers.C},
		graph.Span{Cols: s.Heads, Factor: s.Multipliers.Delta},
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
	rule       *graph.Recurrence
	in, out    *graph.Projection
	conv       *graph.Conv
	deltaRange *graph.Range
	norm       *graph.Norm // or nil

	deltaBias, rates, skip                *graph.Vector
	inputMultiplier, projectionMultiplier *graph.Vector
}

func (m *mamba2) Forward(p *graph.Pass, u graph.Value) graph.Value {
	u = p.Scale(m.inputMultiplier, u)
	projected := p.Scale(m.projectionMultiplier, p.Project(m.in, u).LastUse()).Split()
	z := projected.Next(m.channels())
	xBC := p.Convolve(m.conv, projected.Next(m.xBC()).LastUse()).Split()
	x := xBC.Next(m.channels())
	b := xBC.Next(m.keys())
	c := xBC.Next(m.keys())
	delta := p.Add(projected.Next(m.Heads), p.Repeat(m.deltaBias, u))
	delta = p.Clamp(m.deltaRange, p.Apply(neural.Softplus, delta))

	y := p.Recur(m.rule, graph.Operands{Q: c, K: b, V: p.ScaleByHead(x, delta), G: p.Scale(m.rates, delta)})
	y = p.Add(y.LastUse(), p.Scale(m.skip, x.LastUse()))
	if m.norm == nil {
		return p.Project(m.out, p.Gate(y.LastUse(), neural.SiLU, z))
	}
	return p.Project(m.out, p.GatedNorm(m.norm, y.LastUse(), z))
}
