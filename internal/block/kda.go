package block

import (
	"fmt"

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

// Shape implements [MixerSettings].
func (s KDA) Shape() Shape {
	return Shape{
		Hidden: s.Hidden,
		Heads:  s.Heads, KeyWidth: s.Width, ValueWidth: s.Width,
		ConvChannels: 3 * s.channels(), ConvTaps: s.ConvTaps,
	}
}

// Recurrence implements [MixerSettings].
func (s KDA) Recurrence() string {
	if s.Bounded {
		return fmt.Sprint("kda ", s.LowerBound)
	}
	return "kda"
}

// Load implements [Settings]. It reads the published names, and those that transformers
// saves with save_original_format=False.
func (s KDA) Load(l Loader) Block {
	channels := s.channels()
	var forgetGate string
	if l.Has("forget_gate.A_log") {
		forgetGate = "forget_gate."
	}
	convs := []Part{Whole("q_conv1d", channels), Whole("k_conv1d", channels), Whole("v_conv1d", channels)}
	if l.Has("conv1d.weight") {
		convs = []Part{Whole("conv1d", 3*channels)}
	}
	inputs := []Part{
		Whole("q_proj", channels),
		Whole("k_proj", channels),
		Whole("v_proj", channels),
		Whole("g_a_proj", s.Width),
		Whole(forgetGate+"f_a_proj", s.Width),
		Whole("b_proj", s.Heads),
	}

	return &kda{
		KDA: s,

		in:     l.Projection(Stack{Cols: s.Hidden, Parts: inputs, ExactRows: s.Width + s.Heads}),
		conv:   l.Conv(Stack{Cols: s.ConvTaps, Parts: convs}),
		forget: l.Projection(Dense(forgetGate+"f_b_proj", channels, s.Width).Exact()),
		decay:  s.loadDecay(l.Under(forgetGate)),
		gate:   l.Projection(Dense("g_b_proj", channels, s.Width)),
		norm: l.Norm("o_norm", s.Width, neural.NormSettings{
			Channels: channels, Groups: s.Heads,
			Epsilon: s.NormEpsilon, Gate: neural.SigmoidAfter,
		}),
		out: l.Projection(Dense("o_proj", s.Hidden, channels)),
	}
}

func (s KDA) loadDecay(l Loader) Activation {
	if s.Bounded {
		return l.BoundedDecay(s.Heads, s.channels(), s.LowerBound)
	}
	return l.SoftplusDecay(s.Heads, s.channels())
}

type kda struct {
	KDA
	in, forget, gate, out *Projection
	conv                  *Conv
	decay                 Activation
	norm                  *Norm
}

func (m *kda) Forward(p *Pass, x Value, states *States) Value {
	projected := p.Project(m.in, x).Split()
	qkv := p.Convolve(m.conv, projected.Next(3*m.channels()), states).Split()
	z := p.Project(m.gate, projected.Next(m.Width))
	g := p.Activate(m.decay, p.Project(m.forget, projected.Next(m.Width)))
	beta := p.Apply(neural.Sigmoid, projected.Next(m.Heads))

	o := p.Attend(states, Attention{
		Rule:        deltaRule,
		Q:           qkv.Next(m.channels()),
		K:           qkv.Next(m.channels()),
		V:           qkv.Next(m.channels()),
		Beta:        beta,
		G:           g,
		NormEpsilon: queryKeyEpsilon,
	})
	return p.Project(m.out, p.Norm(m.norm, o, z))
}
