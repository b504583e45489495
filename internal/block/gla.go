package block

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// LinearAttention is what [GLA] and [Retention] have in common, which is all but the way that their states decay.
type LinearAttention struct {
	Hidden               int
	Heads, KeyHeads      int // Each of the KeyHeads has a key and a value, which a group of queries share.
	KeyWidth, ValueWidth int
	ConvTaps             int               // or 0 for no convolution, and no SiLU either
	FeatureMap           neural.Activation // of the queries and the keys
	NormEpsilon          float64
	OutputGate           neural.Gate

	// Norm has the names that the weight of the output's norm may have, or none if it has no weight.
	// The first is the usual one.
	Norm []string
}

func (s LinearAttention) queries() int { return s.Heads * s.KeyWidth }
func (s LinearAttention) keys() int    { return s.KeyHeads * s.KeyWidth }
func (s LinearAttention) values() int  { return s.KeyHeads * s.ValueWidth }

// load reads the weights. Some more parts may follow the usual ones in the projection, and are exact.
func (s LinearAttention) load(l graph.Loader, exact ...graph.Part) linearAttention {
	out := readoutSettings{
		hidden: s.Hidden, heads: s.Heads, width: s.ValueWidth,
		epsilon: s.NormEpsilon, gate: s.OutputGate,
		output: "o_proj",
	}
	if len(s.Norm) > 0 {
		out.norm = l.FirstOf(s.Norm...)
	}
	inputs := append(separateInputs(s.queries(), s.keys(), s.values(), out.gates()), exact...)
	convs := separateConvs(s.queries(), s.keys(), s.values())
	return linearAttention{
		LinearAttention: s,

		in:   l.Projection(graph.Stack{Cols: s.Hidden, Parts: inputs, ExactRows: graph.Stack{Parts: exact}.Rows()}),
		conv: l.Conv(graph.Stack{Cols: s.ConvTaps, Parts: convs}, neural.SiLU),
		out:  out.load(l),
	}
}

type linearAttention struct {
	LinearAttention
	in   *graph.Projection
	conv *graph.Conv // or nil
	out  readout
}

// project returns the queries, keys and values of x, and the rest of its projection, from any output gates on.
func (m *linearAttention) project(p *graph.Pass, x graph.Value) (in graph.Operands, rest graph.Splitter) {
	rest = p.Project(m.in, x).Split()
	qkv := convolveOr(p, m.conv, neural.Identity, rest.Next(m.queries()+m.keys()+m.values()).LastUse()).Split()
	in.Q = p.Apply(m.FeatureMap, qkv.Next(m.queries()).LastUse())
	in.K = p.Apply(m.FeatureMap, qkv.Next(m.keys()).LastUse())
	in.V = qkv.Next(m.values())
	return in, rest
}

// GLA is gated linear attention. It has a gate for each key, which comes through a projection of low rank.
type GLA struct {
	LinearAttention
	LeastGate float32 // or -Inf, if the gates are not clamped
}

// GLA's gates are log(sigmoid(x))/glaTemperature, where x has the rank glaRank. No config can change these.
const glaRank, glaTemperature = 16, 16

// Recurrence implements [Mixer].
func (s GLA) Recurrence() string {
	return fmt.Sprint("gla ", activationWords[s.FeatureMap], " ", s.LeastGate)
}

// Load implements [Mixer].
func (s GLA) Load(l graph.Loader) graph.Block {
	m := &gla{
		rule: l.Recurrence(graph.Operator{
			Rule:  graph.GLA,
			Heads: s.KeyHeads, KeyWidth: s.KeyWidth, ValueWidth: s.ValueWidth,
		}),
		linearAttention: s.load(l, graph.Whole("gk_proj.0", glaRank)),
		forget:          l.Projection(graph.Dense("gk_proj.1", s.keys(), glaRank).WithBias(true).Exact()),
		cooling:         l.Multiplier(graph.Span{Cols: s.keys(), Factor: 1.0 / glaTemperature}),
	}
	if !math.IsInf(float64(s.LeastGate), -1) {
		m.gateRange = l.Range(s.LeastGate, 0)
	}
	return m
}

type gla struct {
	linearAttention
	rule      *graph.Recurrence
	forget    *graph.Projection
	cooling   *graph.Vector
	gateRange *graph.Range // or nil
}

func (m *gla) Forward(p *graph.Pass, x graph.Value) graph.Value {
	in, rest := m.project(p, x)
	z := rest.Next(m.out.gates())
	g := p.Apply(neural.LogSigmoid, p.Project(m.forget, rest.Next(glaRank)).LastUse())
	in.G = p.Scale(m.cooling, g.LastUse())
	if m.gateRange != nil {
		in.G = p.Clamp(m.gateRange, in.G.LastUse())
	}
	return m.out.forward(p, p.Recur(m.rule, in), z)
}

// Retention is the mixer of RetNet: a constant decay for each head, and a rotary embedding.
type Retention struct {
	LinearAttention
	Rotary neural.RotarySettings
}

// Load reads the weights.
func (s Retention) Load(l graph.Loader) graph.Block {
	return &retention{
		rule: l.Recurrence(graph.Operator{
			Rule:  graph.GLA,
			Heads: s.Heads, KeyWidth: s.KeyWidth, ValueWidth: s.ValueWidth,
			Gamma: decay.RetNet(s.Heads),
		}),
		linearAttention: s.load(l),
		rotary:          l.Rotary(s.KeyWidth, s.Rotary),
	}
}

type retention struct {
	linearAttention
	rule   *graph.Recurrence
	rotary *neural.Rotary
}

func (m *retention) Forward(p *graph.Pass, x graph.Value) graph.Value {
	in, rest := m.project(p, x)
	z := rest.Next(m.out.gates())
	in.Q = p.Rotate(m.rotary, in.Q.LastUse())
	in.K = p.Rotate(m.rotary, in.K.LastUse())

	// The heads of a group decay at different rates, so each needs a state, and with that a value, of its own.
	in.V = p.RepeatHeads(in.V, m.ValueWidth, m.Heads/m.KeyHeads)
	return m.out.forward(p, p.Recur(m.rule, in), z)
}
