package layer

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// miniMax is Lightning attention: a constant decay for each head, and no convolution.
type miniMax struct {
	heads, width int
	in, out      *nn.Linear
	gamma        *matrix
	norm         *nn.RMSNorm
}

func (m *miniMax) mix(p *pass, x *matrix) (*nn.Linear, *matrix) {
	parts := split(p.project(m.in, x), 3*m.heads*m.width)
	qkv, z := heads(p.apply(nn.SiLU, parts[0]), m.heads, 3*m.width), parts[1]
	third := func(i int) *matrix { return qkv.Slice(3, i*m.width, (i+1)*m.width) }
	o := p.attend(rule.Args[float32, float32]{Rule: rule.Named("gla"), Q: third(0), K: third(1), V: third(2), Gamma: m.gamma, Scale: 1})
	return m.out, p.norm(m.norm, o, z)
}

type miniMaxConfig struct {
	Heads int   `json:"num_attention_heads"`
	Width int   `json:"head_dim"`
	Kinds []int `json:"attn_type_list"` // the authors' form of layer_types: 0 is linear
}

func newMiniMaxConfig() family { return &miniMaxConfig{Heads: 32} }

func (*miniMaxConfig) block() string { return "self_attn" }

func (m *miniMaxConfig) isLinear(index int) bool {
	if index < len(m.Kinds) {
		return m.Kinds[index] == 0
	}
	return index%2 == 1
}

func (m *miniMaxConfig) check(c *config) error {
	m.Width = cmp.Or(m.Width, c.Hidden/max(m.Heads, 1))
	return c.requireSizes(map[string]int{"num_attention_heads": m.Heads, "head_dim": m.Width})
}

func (m *miniMaxConfig) load(r *reader, c *config, index int) *Layer {
	// A checkpoint's slope_rate is only a rounded copy of these. Unlike decay.Lightning,
	// they follow one formula for any number of heads.
	gamma, depth := tensor.New[float32](m.Heads), 1-float64(index)/(float64(c.Layers-1)+1e-5)+1e-5
	for h := range m.Heads {
		gamma.Set(float32(-depth*math.Exp2(-8*float64(h+1)/float64(m.Heads))), h)
	}
	const epsilon = 1e-6 // transformers does not give this norm rms_norm_eps
	all := m.Heads * m.Width
	return &Layer{&miniMax{
		heads: m.Heads, width: m.Width, gamma: gamma,
		in:   r.linear(c.Hidden, nil, whole("qkv_proj", 3*all), whole("output_gate", all)),
		norm: r.norm("norm", all, all, 1, epsilon, nn.SigmoidAfter),
		out:  r.linear(all, nil, whole("out_proj", c.Hidden)),
	}, shape{hidden: c.Hidden, heads: m.Heads, keys: m.Width, values: m.Width}}
}
