package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/graph"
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

// Recurrence implements [Mixer]. The first head's decay settles those of the others.
func (s Lightning) Recurrence() string { return fmt.Sprintf("lightning %.6g", s.Gamma.At(0)) }

// Load implements [Mixer].
func (s Lightning) Load(l graph.Loader) graph.Block {
	const normEpsilon = 1e-6 // neither transformers nor the authors give this norm rms_norm_eps
	inputs := []graph.Part{
		graph.Interleaved("qkv_proj", s.Heads, s.Width, s.Width, s.Width),
		graph.Whole("output_gate", s.channels()),
	}
	l.History(0, 0) // Saved slots have one, although there is no convolution.
	return &lightning{
		Lightning: s,

		rule: l.Recurrence(graph.Operator{
			Rule:  graph.GLA,
			Heads: s.Heads, KeyWidth: s.Width, ValueWidth: s.Width,
			Gamma: s.Gamma, Scale: 1,
		}),
		in: l.Projection(graph.Stack{Cols: s.Hidden, Parts: inputs}),
		norm: l.Norm("norm", s.channels(), neural.NormSettings{
			Channels: s.channels(), Groups: 1,
			Epsilon: normEpsilon, Gate: neural.SigmoidAfter,
		}),
		out: l.Projection(graph.Dense("out_proj", s.Hidden, s.channels())),
	}
}

type lightning struct {
	Lightning
	rule    *graph.Recurrence
	in, out *graph.Projection
	norm    *graph.Norm
}

func (m *lightning) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(m.in, x).Split()
	qkv := p.Apply(neural.SiLU, projected.Next(3*m.channels()).LastUse()).Split()
	z := projected.Next(m.channels())

	o := p.Recur(m.rule, graph.Operands{
		Q: qkv.Next(m.channels()),
		K: qkv.Next(m.channels()),
		V: qkv.Next(m.channels()),
	})
	return p.Project(m.out, p.GatedNorm(m.norm, o.LastUse(), z))
}
