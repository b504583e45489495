package family

import (
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

var (
	qwen3Next = qwen(2048, 48, qwenDefaults{vocabulary: 151936, keyHeads: 2, inner: 5632, experts: 512, active: 10})
	qwen35    = qwen(4096, 32, qwenDefaults{vocabulary: 248320, keyHeads: 4, inner: 12288})
	qwen35MoE = qwen(2048, 40, qwenDefaults{vocabulary: 248320, keyHeads: 2, inner: 1, experts: 256, active: 8})
)

// qwenDefaults are the defaults of transformers in which Qwen's families differ.
type qwenDefaults struct{ vocabulary, keyHeads, inner, experts, active int }

func qwen(hidden, layers int, defaults qwenDefaults) family {
	return family{
		hidden: hidden, layers: layers,
		block: "linear_attn", marker: "A_log",
		read:  readQwen,
		whole: func(m *Model) whole { return wholeQwen(m, defaults) },

		training: qwenTraining,
	}
}

func readQwen(m *Model) (layerType func(int) string) {
	c := m.Config
	mixer := block.GatedDeltaNet{
		Hidden:      m.Hidden,
		KeyHeads:    c.Size("linear_num_key_heads", 16),
		ValueHeads:  c.Size("linear_num_value_heads", 32),
		KeyWidth:    c.Size("linear_key_head_dim", 128),
		ValueWidth:  c.Size("linear_value_head_dim", 128),
		ConvTaps:    c.Size("linear_conv_kernel_dim", 4),
		NormEpsilon: c.Epsilon("rms_norm_eps", 1e-6),
		OutputGate:  neural.SiLUAfter,
		Interleaved: m.Type == "qwen3_next",
	}
	if c.Choice("output_gate_type", "silu", "swish", "sigmoid") == "sigmoid" {
		mixer.OutputGate = neural.SigmoidAfter
	}
	requireGroups(c, "linear_num_value_heads", mixer.ValueHeads, "linear_num_key_heads", mixer.KeyHeads)
	refuseDoubledBeta(c)
	m.Mixer = everyLayer(mixer)

	interval := c.Size("full_attention_interval", 4)
	return func(index int) string { return linearIf((index+1)%interval != 0) }
}

func wholeQwen(m *Model, defaults qwenDefaults) whole {
	c := m.Config
	norms := block.NormStyle{Epsilon: c.Epsilon("rms_norm_eps", 1e-6), Offset: 1}
	attention := readAttention(m, attentionDefaults{heads: 16, keyHeads: defaults.keyHeads, width: 256})
	attention.QueryKeyNorm = &norms
	attention.Gated = true
	if !c.Bool("attn_output_gate", true) {
		c.Refuse("attn_output_gate", "want true: this family's attention always has its gate")
	}
	attention.Rotary = m.readRotary(attention.Width, 0.25)
	feedForward := readQwenFeedForward(m, defaults)

	return whole{
		vocabulary: defaults.vocabulary,
		positions:  32768,
		embeddings: []string{"embed_tokens"},
		finalNorm:  "norm",
		norms:      norms,
		layer: func(index int) []block.ResidualSettings {
			return []block.ResidualSettings{
				residual("input_layernorm", m.mixerOrAttention(index, attention)),
				residual("post_attention_layernorm", feedForward(index)...),
			}
		},
	}
}

// readQwenFeedForward returns the branches of each layer's second half.
func readQwenFeedForward(m *Model, defaults qwenDefaults) func(index int) []block.Branch {
	c := m.Config
	swiGLU := block.SwiGLU{Hidden: m.Hidden, Inner: readInner(c, "intermediate_size", defaults.inner)}
	dense := []block.Branch{{Prefix: "mlp.", Block: swiGLU}}
	count := c.Int("num_experts", defaults.experts, 0, mostExperts)
	if count == 0 {
		return func(int) []block.Branch { return dense }
	}

	experts := block.Experts{
		Hidden: m.Hidden,
		Inner:  c.Size("moe_intermediate_size", 512),
		Count:  count,
		Router: []string{"gate"},
		Routing: block.Routing{
			Active:       c.Int("num_experts_per_tok", defaults.active, 1, count),
			SoftmaxOfAll: !c.Bool("norm_topk_prob", true),
		},
	}
	if experts.Routing.SoftmaxOfAll && m.Type != "qwen3_next" {
		c.Refuse("norm_topk_prob", "want true: this family always normalises its experts' weights")
	}
	shared := block.SharedExpert{Hidden: m.Hidden, Inner: c.Size("shared_expert_intermediate_size", 512)}
	sparse := []block.Branch{{Prefix: "mlp.", Block: experts}, {Prefix: "mlp.", Block: shared}}

	denseLayers, interval := c.Ints("mlp_only_layers"), c.Size("decoder_sparse_step", 1)
	return func(index int) []block.Branch {
		if slices.Contains(denseLayers, index) || (index+1)%interval != 0 {
			return dense
		}
		return sparse
	}
}
