package block

import (
	"fmt"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// KDA is the mixer of Kimi Linear: the delta rule with a gate for each key. That gate and
// the output's both come through a projection of low rank.
type KDA struct {
	Hidden       int
	Heads, Width int
	ConvTaps     int
	NormEpsilon  float64

	// Bounded replaces the softplus gate with one that stays between LowerBound and 0.
	Bounded    bool
	LowerBound float64
}

func (s KDA) channels() int { return s.Heads * s.Width }

// Recurrence implements [Mixer].
func (s KDA) Recurrence() string {
	if s.Bounded {
		return fmt.Sprint("kda ", s.LowerBound)
	}
	return "kda"
}

// Load implements [Mixer]. It reads the published names, and those that transformers
// saves with save_original_format=False.
func (s KDA) Load(l graph.Loader) graph.Block {
	channels := s.channels()
	var forgetGate string
	if l.Has("forget_gate.A_log") {
		forgetGate = "forget_gate."
	}
	inputs := []graph.Part{
		graph.Whole("q_proj", channels),
		graph.Whole("k_proj", channels),
		graph.Whole("v_proj", channels),
		graph.Whole("g_a_proj", s.Width),
		graph.Whole(forgetGate+"f_a_proj", s.Width),
		graph.Whole("b_proj", s.Heads),
	}

	return &kda{
		KDA: s,

		rule: l.Recurrence(graph.Operator{
			Rule:  graph.Delta,
			Heads: s.Heads, KeyWidth: s.Width, ValueWidth: s.Width,
			NormEpsilon: queryKeyEpsilon,
		}),
		in:     l.Projection(graph.Stack{Cols: s.Hidden, Parts: inputs, ExactRows: s.Width + s.Heads}),
		conv:   loadConvs(l, s.ConvTaps, separateConvs(channels, channels, channels)),
		forget: l.Projection(graph.Dense(forgetGate+"f_b_proj", channels, s.Width).Exact()),
		decay:  s.loadDecay(l.Under(forgetGate)),
		gate:   l.Projection(graph.Dense("g_b_proj", channels, s.Width)),
		norm: l.Norm("o_norm", s.Width, neural.NormSettings{
			Channels: channels, Groups: s.Heads,
			Epsilon: s.NormEpsilon, Gate: neural.SigmoidAfter,
		}),
		out: l.Projection(graph.Dense("o_proj", s.Hidden, channels)),
	}
}

func (s KDA) loadDecay(l graph.Loader) *graph.Decay {
	if s.Bounded {
		return l.BoundedDecay(s.Heads, s.channels(), s.LowerBound)
	}
	return l.KeyDecay(s.Heads, s.channels())
}

type kda struct {
	KDA
	rule                  *graph.Recurrence
	in, forget, gate, out *graph.Projection
	conv                  *graph.Conv
	decay                 *graph.Decay
	norm                  *graph.Norm
}

func (m *kda) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(m.in, x).Split()
	qkv := p.Convolve(m.conv, projected.Next(3*m.channels()).LastUse()).Split()
	z := p.Project(m.gate, projected.Next(m.Width))
	g := p.Gates(m.decay, p.Project(m.forget, projected.Next(m.Width)).LastUse())
	beta := p.Apply(neural.Sigmoid, projected.Next(m.Heads))

	o := p.Recur(m.rule, graph.Operands{
		Q:    qkv.Next(m.channels()),
		K:    qkv.Next(m.channels()),
		V:    qkv.Next(m.channels()),
		Beta: beta,
		G:    g,
	})
	return p.Project(m.out, p.GatedNorm(m.norm, o.LastUse(), z))
}
