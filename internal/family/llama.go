package family

import "github.com/linattn/linattn/internal/block"

// Llama and Qwen3 have only softmax attention. They are the baselines that the other families are held against.
func init() {
	register(&family{
		defaults:   defaults{hidden: 4096, layers: 32, vocabulary: 32000, positions: 2048, deviation: 0.02},
		names:      usualNames,
		layerTypes: []string{softmax},
		readLayers: everyLayer(softmax),
		read:       readLlama,
		padding:    optionalPadding,
	}, "llama")

	register(&family{
		defaults:   defaults{hidden: 4096, layers: 32, vocabulary: 151936, positions: 32768, deviation: 0.02},
		names:      usualNames,
		layerTypes: []string{softmax},
		readLayers: everyLayer(softmax),
		read:       readQwen3,
		padding:    optionalPadding,
	}, "qwen3")
}

func readLlama(c *Config) block.Architecture {
	feedForward := block.SwiGLU(c.hidden, c.readInner("intermediate_size", 11008))
	feedForward.Bias = c.Bool("mlp_bias", false)
	return readTransformer(c, c.readAttention(attentionDefaults{heads: 32}), feedForward)
}

func readQwen3(c *Config) block.Architecture {
	attention := c.readAttention(attentionDefaults{heads: 32, keyHeads: 32, width: 128})
	attention.QueryKeyNorms = readLlamaNorms(c)
	return readTransformer(c, attention, block.SwiGLU(c.hidden, c.readInner("intermediate_size", 22016)))
}

func readLlamaNorms(c *Config) block.Norms {
	return block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-6)}
}

func readTransformer(c *Config, attention block.Attention, feedForward block.FeedForward) block.Architecture {
	c.requireSiLU("hidden_act")
	attention.Rotary = c.readWholeRotary(attention.Width, usualRotaryBase)
	return block.Architecture{
		Norms: readLlamaNorms(c),
		Layer: func(l block.Layer, _ int) {
			l.PreNorm("input_layernorm", attention.Load(l.Under("self_attn.")))
			l.PreNorm("post_attention_layernorm", feedForward.Load(l.Under("mlp.")))
		},
	}
}
