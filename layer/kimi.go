package layer

import (
	"cmp"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/nn"
)

// kimi is Kimi Linear's KDA: the delta rule with a gate for each key. That gate and the
// output's both come through a projection of low rank.
type kimi struct {
	heads, width            int
	in, forget, output, out *nn.Linear
	conv                    *nn.Conv
	decay                   *decay.Softplus
	norm                    *nn.RMSNorm
}

func (m *kimi) mix(p *pass, x *matrix) (*nn.Linear, *matrix) {
	all := m.heads * m.width
	parts := split(p.project(m.in, x), 3*all, m.width, m.width)
	qkv, f, g, b := split(parts[0], all, all), parts[1], parts[2], parts[3]
	in := rule.Args[float32, float32]{
		Rule: rule.Named("delta"), NormEpsilon: 1e-6,
		Q: heads(qkv[0], m.heads, m.width), K: heads(qkv[1], m.heads, m.width), V: heads(qkv[2], m.heads, m.width),
		Beta: heads(p.apply(nn.Sigmoid, b), m.heads),
		G:    heads(p.apply(m.decay.Apply, p.project(m.forget, f)), m.heads, m.width),
	}
	p.convolve(m.conv, parts[0], in)
	return m.out, p.norm(m.norm, p.attend(in), p.project(m.output, g))
}

// kimiConfig has the keys that transformers writes, and the published ones, which win.
type kimiConfig struct {
	Heads     int     `json:"linear_num_heads"`
	Width     int     `json:"linear_head_dim"`
	Taps      int     `json:"linear_conv_kernel_dim"`
	Epsilon   float64 `json:"rms_norm_eps"`
	Published struct {
		Heads  int   `json:"num_heads"`
		Width  int   `json:"head_dim"`
		Taps   int   `json:"short_conv_kernel_size"`
		Layers []int `json:"kda_layers"` // counted from 1
	} `json:"linear_attn_config"`
}

func newKimiConfig() family { return &kimiConfig{Heads: 32, Width: 128, Taps: 4, Epsilon: 1e-5} }

func (*kimiConfig) block() string { return "self_attn" }

func (k *kimiConfig) isLinear(index int) bool {
	if k.Published.Layers != nil {
		return slices.Contains(k.Published.Layers, index+1)
	}
	return index == 0 || index%4 != 0
}

func (k *kimiConfig) check(c *config) error {
	k.Heads, k.Width, k.Taps = cmp.Or(k.Published.Heads, k.Heads), cmp.Or(k.Published.Width, k.Width), cmp.Or(k.Published.Taps, k.Taps)
	return c.requireSizes(map[string]int{"linear_num_heads": k.Heads, "linear_head_dim": k.Width, "linear_conv_kernel_dim": k.Taps})
}

func (k *kimiConfig) load(r *reader, c *config, _ int) *Layer {
	all := k.Heads * k.Width
	return &Layer{&kimi{
		heads: k.Heads, width: k.Width,
		in: r.linear(c.Hidden, nil, whole("q_proj", all), whole("k_proj", all), whole("v_proj", all),
			whole("f_a_proj", k.Width), whole("g_a_proj", k.Width), whole("b_proj", k.Heads)),
		conv:   r.conv(k.Taps, nil, whole("q_conv1d", all), whole("k_conv1d", all), whole("v_conv1d", all)),
		forget: r.linear(k.Width, nil, whole("f_b_proj", all)),
		decay:  r.decay(k.Heads, all),
		output: r.linear(k.Width, nil, whole("g_b_proj", all)),
		norm:   r.norm("o_norm", k.Width, all, k.Heads, k.Epsilon, nn.SigmoidAfter),
		out:    r.linear(all, nil, whole("o_proj", c.Hidden)),
	}, shape{c.Hidden, k.Heads, k.Width, k.Width, 3 * all, k.Taps}}
}
