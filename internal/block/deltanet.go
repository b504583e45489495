package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// GatedDeltaNet is the delta rule with a gate for each head, which is the mixer of Qwen3.5 among others.
type GatedDeltaNet struct {
	Hidden               int
	KeyHeads, ValueHeads int
	KeyWidth, ValueWidth int
	ConvTaps             int
	NormEpsilon          float64
	OutputGate           neural.Gate

	// BetaMultiplier is 2 if the state may have negative eigenvalues, or 0 for none.
	BetaMultiplier float64

	Tensors DeltaNetTensors
}

// DeltaNetTensors name the weights of a [GatedDeltaNet], beside A_log and dt_bias.
type DeltaNetTensors struct {
	Inputs       []graph.Part // They make q, k, v, the output's gate z, β and the state's gate, in that order.
	Convs        []graph.Part // of q, k and v
	Norm, Output string
}

// Keys returns the width of a token's keys, which is also that of its queries.
func (s GatedDeltaNet) Keys() int { return s.KeyHeads * s.KeyWidth }

// Values returns the width of a token's values.
func (s GatedDeltaNet) Values() int { return s.ValueHeads * s.ValueWidth }

// SeparateTensors returns the names that flash-linear-attention uses, with a tensor for each input.
func (s GatedDeltaNet) SeparateTensors() DeltaNetTensors {
	return DeltaNetTensors{
		Inputs: []graph.Part{
			graph.Whole("q_proj", s.Keys()),
			graph.Whole("k_proj", s.Keys()),
			graph.Whole("v_proj", s.Values()),
			graph.Whole("g_proj", s.Values()),
			graph.Whole("b_proj", s.ValueHeads),
			graph.Whole("a_proj", s.ValueHeads),
		},
		Convs:  separateConvs(s.Keys(), s.Keys(), s.Values()),
		Norm:   "o_norm",
		Output: "o_proj",
	}
}

// Recurrence implements [Mixer].
func (s GatedDeltaNet) Recurrence() string {
	if s.BetaMultiplier != 0 {
		return fmt.Sprint("gated-deltanet ", s.BetaMultiplier)
	}
	return "gated-deltanet"
}

// Load implements [Mixer].
func (s GatedDeltaNet) Load(l graph.Loader) graph.Block {
	return &gatedDeltaNet{
		GatedDeltaNet: s,

		rule: l.Recurrence(graph.Operator{
			Rule:  graph.Delta,
			Heads: s.ValueHeads, KeyWidth: s.KeyWidth, ValueWidth: s.ValueWidth,
			NormEpsilon: queryKeyEpsilon,
		}),
		in:             l.Projection(graph.Stack{Cols: s.Hidden, Parts: s.Tensors.Inputs, ExactRows: 2 * s.ValueHeads}),
		conv:           loadConvs(l, s.ConvTaps, s.Tensors.Convs),
		betaMultiplier: l.Multiplier(graph.Span{Cols: s.ValueHeads, Factor: s.BetaMultiplier}),
		decay:          l.SoftplusDecay(s.ValueHeads, s.ValueHeads),
		norm: l.Norm(s.Tensors.Norm, s.ValueWidth, neural.NormSettings{
			Channels: s.Values(), Groups: s.ValueHeads,
			Epsilon: s.NormEpsilon, Gate: s.OutputGate,
		}),
		out: l.Projection(graph.Dense(s.Tensors.Output, s.Hidden, s.Values())),
	}
}

type gatedDeltaNet struct {
	GatedDeltaNet
	rule           *graph.Recurrence
	in, out        *graph.Projection
	conv           *graph.Conv
	betaMultiplier *graph.Vector
	decay          *graph.Decay
	norm           *graph.Norm
}

func (m *gatedDeltaNet) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(m.in, x).Split()
	qkv := p.Convolve(m.conv, projected.Next(2*m.Keys()+m.Values()).LastUse()).Split()
	z := projected.Next(m.Values())
	beta := p.Apply(neural.Sigmoid, projected.Next(m.ValueHeads))
	g := p.Gates(m.decay, projected.Next(m.ValueHeads))

	o := p.Recur(m.rule, graph.Operands{
		Q:    qkv.Next(m.Keys()),
		K:    qkv.Next(m.Keys()),
		V:    qkv.Next(m.Values()),
		Beta: p.Scale(m.betaMultiplier, beta),
		G:    g,
	})
	return p.Project(m.out, p.GatedNorm(m.norm, o.LastUse(), z))
}
