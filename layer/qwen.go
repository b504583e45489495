package layer

import (
	"cmp"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/nn"
)

// qwen is the Gated DeltaNet of Qwen3-Next and Qwen3.5.
type qwen struct {
	qwenConfig
	in, out *nn.Linear
	conv    *nn.Conv
	decay   *decay.Softplus
	norm    *nn.RMSNorm
}

func (m *qwen) mix(p *pass, x *matrix) (*nn.Linear, *matrix) {
	keys, values := m.KeyHeads*m.K, m.ValueHeads*m.V
	parts := split(p.project(m.in, x), 2*keys+values, values, m.ValueHeads)
	qkv, z, b, a := split(parts[0], keys, keys), parts[1], parts[2], parts[3]
	in := rule.Args[float32, float32]{
		Rule: rule.Named("delta"), NormEpsilon: 1e-6,
		Q: heads(qkv[0], m.KeyHeads, m.K), K: heads(qkv[1], m.KeyHeads, m.K), V: heads(qkv[2], m.ValueHeads, m.V),
		Beta: heads(p.apply(nn.Sigmoid, b), m.ValueHeads),
		G:    heads(p.apply(m.decay.Apply, a), m.ValueHeads),
	}
	p.convolve(m.conv, parts[0], in)
	return m.out, p.norm(m.norm, p.attend(in), z)
}

type qwenConfig struct {
	KeyHeads   int     `json:"linear_num_key_heads"`
	ValueHeads int     `json:"linear_num_value_heads"`
	K          int     `json:"linear_key_head_dim"`
	V          int     `json:"linear_value_head_dim"`
	Taps       int     `json:"linear_conv_kernel_dim"`
	Epsilon    float64 `json:"rms_norm_eps"`
	Interval   int     `json:"full_attention_interval"`

	fused bool // as in Qwen3-Next
}

func newQwen35Config() family    { return &qwenConfig{16, 32, 128, 128, 4, 1e-6, 4, false} }
func newQwen3NextConfig() family { return &qwenConfig{16, 32, 128, 128, 4, 1e-6, 4, true} }

func (*qwenConfig) block() string             { return "linear_attn" }
func (q *qwenConfig) isLinear(index int) bool { return (index+1)%q.Interval != 0 }

func (q *qwenConfig) check(c *config) error {
	return cmp.Or(c.requireSizes(map[string]int{
		"linear_num_key_heads": q.KeyHeads, "linear_num_value_heads": q.ValueHeads, "linear_key_head_dim": q.K,
		"linear_value_head_dim": q.V, "linear_conv_kernel_dim": q.Taps, "full_attention_interval": q.Interval,
	}), c.requireGroups("linear_num_value_heads", q.ValueHeads, "linear_num_key_heads", q.KeyHeads))
}

func (q *qwenConfig) load(r *reader, c *config, _ int) *Layer {
	group, values := q.ValueHeads/q.KeyHeads, q.ValueHeads*q.V
	channels := 2*q.KeyHeads*q.K + values
	inputs := []part{whole("in_proj_qkv", channels), whole("in_proj_z", values), whole("in_proj_b", q.ValueHeads), whole("in_proj_a", q.ValueHeads)}
	if q.fused { // each key head's rows lie together
		inputs = []part{interleaved("in_proj_qkvz", q.KeyHeads, q.K, q.K, group*q.V, group*q.V), interleaved("in_proj_ba", q.KeyHeads, group, group)}
	}
	return &Layer{&qwen{
		qwenConfig: *q,
		in:         r.linear(c.Hidden, nil, inputs...),
		conv:       r.conv(q.Taps, nil, whole("conv1d", channels)),
		decay:      r.decay(q.ValueHeads, q.ValueHeads),
		norm:       r.norm("norm", q.V, values, q.ValueHeads, q.Epsilon, nn.SiLUAfter),
		out:        r.linear(values, nil, whole("out_proj", c.Hidden)),
	}, shape{c.Hidden, q.ValueHeads, q.K, q.V, channels, q.Taps}}
}
