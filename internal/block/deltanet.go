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
	ConvTaps             int // or 0 for no convolution, which leaves its SiLU
	NormEpsilon          float64
	OutputGate           neural.Gate

	// BetaMultiplier is 2 if the state's transitions may have negative eigenvalues. 0 stands for 1.
	BetaMultiplier float64

	// TiledOutput says that the output's projection takes the first value head of each key head, then the second
	// of each, and so on.
	TiledOutput bool

	Tensors DeltaNetTensors
}

// DeltaNetTensors name the weights of a [GatedDeltaNet], beside A_log and dt_bias.
type DeltaNetTensors struct {
	Inputs       []graph.Part // They make q, k, v, any output gate z, β and the state's gate, in that order.
	Convs        []graph.Part // of q, k and v
	Norm, Output string

	// Modules are the reference's parts, which an adapter has, if they are not the Inputs.
	Modules []graph.Part
}

// Keys returns the width of a token's keys, which is also that of its queries.
func (s GatedDeltaNet) Keys() int { return s.KeyHeads * s.KeyWidth }

// Values returns the width of a token's values.
func (s GatedDeltaNet) Values() int { return s.ValueHeads * s.ValueWidth }

// SeparateTensors returns the names that flash-linear-attention uses, with a tensor for each input.
func (s GatedDeltaNet) SeparateTensors() DeltaNetTensors {
	inputs := separateInputs(s.Keys(), s.Keys(), s.Values(), s.readout().gates())
	return DeltaNetTensors{
		Inputs: append(inputs, graph.Whole("b_proj", s.ValueHeads), graph.Whole("a_proj", s.ValueHeads)),
		Convs:  separateConvs(s.Keys(), s.Keys(), s.Values()),
		Norm:   "o_norm",
		Output: "o_proj",
	}
}

func (s GatedDeltaNet) readout() readoutSettings {
	settings := readoutSettings{
		hidden: s.Hidden, heads: s.ValueHeads, width: s.ValueWidth,
		epsilon: s.NormEpsilon, gate: s.OutputGate,
		norm: s.Tensors.Norm, output: s.Tensors.Output,
	}
	if s.TiledOutput {
		settings.groups = s.KeyHeads
	}
	return settings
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
	in := graph.Stack{Cols: s.Hidden, Parts: s.Tensors.Inputs, Modules: s.Tensors.Modules, ExactRows: 2 * s.ValueHeads}
	return &gatedDeltaNet{
		GatedDeltaNet: s,

		rule: l.Recurrence(graph.Operator{
			Rule:  graph.Delta,
			Heads: s.ValueHeads, KeyWidth: s.KeyWidth, ValueWidth: s.ValueWidth,
			NormEpsilon: queryKeyEpsilon,
		}),
		in:             l.Projection(in),
		conv:           loadConvs(l, s.ConvTaps, s.Tensors.Convs),
		betaMultiplier: l.Multiplier(graph.Span{Cols: s.ValueHeads, Factor: s.BetaMultiplier}),
		decay:          l.SoftplusDecay(s.ValueHeads, s.ValueHeads),
		out:            s.readout().load(l),
	}
}

type gatedDeltaNet struct {
	GatedDeltaNet
	rule           *graph.Recurrence
	in             *graph.Projection
	conv           *graph.Conv
	betaMultiplier *graph.Vector
	decay          *graph.Decay
	out            readout
}

func (m *gatedDeltaNet) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(m.in, x).Split()
	qkv := convolveOr(p, m.conv, neural.SiLU, projected.Next(2*m.Keys()+m.Values()).LastUse()).Split()
	z := projected.Next(m.out.gates())
	beta := p.Apply(neural.Sigmoid, projected.Next(m.ValueHeads))
	g := p.Gates(m.decay, projected.Next(m.ValueHeads))

	o := p.Recur(m.rule, graph.Operands{
		Q:    qkv.Next(m.Keys()),
		K:    qkv.Next(m.Keys()),
		V:    qkv.Next(m.Values()),
		Beta: p.Scale(m.betaMultiplier, beta),
		G:    g,
	})
	return m.out.forward(p, o, z)
}
