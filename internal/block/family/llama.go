package family

import "github.com/linattn/linattn/internal/block"

// llama returns the family of Llama, or of Qwen3, which normalises its queries and keys.
func llama(isQwen bool) family {
	return family{
		hidden: 4096, layers: 32,
		read:     func(*Model) func(int) string { return func(int) string { return Softmax } },
		whole:    func(m *Model) whole { return wholeLlama(m, isQwen) },
		training: qwenTraining,
	}
}

func wholeLlama(m *Model, isQwen bool) whole {
	c := m.Config
	norms := block.NormStyle{Epsilon: c.Epsilon("rms_norm_eps", 1e-6)}
	w := whole{vocabulary: 32000, positions: 2048, embeddings: []string{"embed_tokens"}, finalNorm: "norm", norms: norms}
	defaults, inner := attentionDefaults{heads: 32}, 11008
	if isQwen {
		w.vocabulary, w.positions = 151936, 32768
		defaults, inner = attentionDefaults{heads: 32, keyHeads: 32, width: 128}, 22016
	}
	attention := readAttention(m, defaults)
	attention.Rotary = m.readWholeRotary(attention.Width)
	swiGLU := block.SwiGLU{Hidden: m.Hidden, Inner: readInner(c, "intermediate_size", inner)}
	if isQwen {
		attention.QueryKeyNorm = &norms
	} else {
		swiGLU.Bias = c.Bool("mlp_bias", false)
	}
	w.layer = func(index int) []block.ResidualSettings {
		if m.LayerTypes[index] != Softmax {
			c.Refuse("layer_types", "want full_attention in every layer")
		}
		return []block.ResidualSettings{
			residual("input_layernorm", block.Branch{Prefix: "self_attn.", Block: attention}),
			residual("post_attention_layernorm", block.Branch{Prefix: "mlp.", Block: swiGLU}),
		}
	}
	return w
}
