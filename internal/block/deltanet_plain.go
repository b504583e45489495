package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// DeltaNet is the delta rule with no decay.
type DeltaNet struct {
	Hidden, Heads        int
	KeyWidth, ValueWidth int
	ConvTaps             int // or 0 for no convolution
	NormEpsilon          float64
	OutputGate           neural.Gate

	// The queries and keys go through an activation. They are then divided by their lengths, or with SumNorm by
	// the sums of their magnitudes.
	Activation neural.Activation
	SumNorm    bool

	// β is a sigmoid of each token, or 1 with ConstantBeta. It is then multiplied by BetaMultiplier, unless that is 0.
	ConstantBeta   bool
	BetaMultiplier float64
}

func (s DeltaNet) keys() int   { return s.Heads * s.KeyWidth }
func (s DeltaNet) values() int { return s.Heads * s.ValueWidth }

// Recurrence implements [Mixer].
func (s DeltaNet) Recurrence() string {
	text := "deltanet " + activationWords[s.Activation]
	if s.SumNorm {
		text += " sum-norm"
	}
	if s.ConstantBeta {
		text += " constant-beta"
	}
	if s.BetaMultiplier != 0 {
		text += fmt.Sprint(" ", s.BetaMultiplier)
	}
	return text
}

// Load implements [Mixer].
func (s DeltaNet) Load(l graph.Loader) graph.Block {
	m := &deltaNet{DeltaNet: s}
	operator := graph.Operator{Rule: graph.Delta, Heads: s.Heads, KeyWidth: s.KeyWidth, ValueWidth: s.ValueWidth}
	if s.SumNorm {
		m.queryKeyNorm = &graph.SumNorm{Width: s.KeyWidth, Floor: queryKeyEpsilon}
	} else {
		m.queryKeyNorm, operator.NormEpsilon = Identity, queryKeyEpsilon
	}
	m.rule = l.Recurrence(operator)

	out := readoutSettings{
		hidden: s.Hidden, heads: s.Heads, width: s.ValueWidth,
		epsilon: s.NormEpsilon, gate: s.OutputGate,
		norm: "o_norm", output: "o_proj",
	}
	in := graph.Stack{Cols: s.Hidden, Parts: separateInputs(s.keys(), s.keys(), s.values(), out.gates())}
	if !s.ConstantBeta {
		in.Parts = append(in.Parts, graph.Whole("b_proj", s.Heads))
		in.ExactRows = s.Heads
	}
	m.in = l.Projection(in)
	convs := graph.Stack{Cols: s.ConvTaps, Parts: separateConvs(s.keys(), s.keys(), s.values())}
	m.conv = l.Conv(convs, neural.Identity) // The values' activation may not be that of the queries and keys.
	m.betaMultiplier = l.Multiplier(graph.Span{Cols: s.Heads, Factor: s.BetaMultiplier})
	m.out = out.load(l)
	return m
}

type deltaNet struct {
	DeltaNet
	rule           *graph.Recurrence
	in             *graph.Projection
	conv           *graph.Conv // or nil
	queryKeyNorm   graph.Block
	betaMultiplier *graph.Vector
	out            readout
}

func (m *deltaNet) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(m.in, x).Split()
	qkv := convolveOr(p, m.conv, neural.Identity, projected.Next(2*m.keys()+m.values()).LastUse()).Split()
	qk := m.queryKeyNorm.Forward(p, p.Apply(m.Activation, qkv.Next(2*m.keys()).LastUse())).Split()
	z := projected.Next(m.out.gates())

	in := graph.Operands{
		Q: qk.Next(m.keys()),
		K: qk.Next(m.keys()),
		V: p.Apply(neural.SiLU, qkv.Next(m.values()).LastUse()),
	}
	switch {
	case !m.ConstantBeta:
		in.Beta = p.Scale(m.betaMultiplier, p.Apply(neural.Sigmoid, projected.Next(m.Heads)))
	case m.betaMultiplier != nil: // The operator's own default is 1.
		in.Beta = p.Repeat(m.betaMultiplier, x)
	}
	return m.out.forward(p, p.Recur(m.rule, in), z)
}
