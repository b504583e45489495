package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// OLMo Hybrid has Gated DeltaNet in most layers, with a norm before each block. Every fourth layer has softmax
// attention, with a norm after each block.
func init() {
	register(&family{
		defaults:   defaults{hidden: 3840, layers: 32, vocabulary: 100352, positions: 65536, deviation: 0.02},
		names:      usualNames,
		layerTypes: []string{linear, softmax},
		readLayers: readOLMoLayers,
		read:       readOLMo,
		mixers:     &mixers{name: "linear_attn.", marker: "A_log", read: readOLMoMixer},
		padding:    paddingByDefault(100277),
		start:      startOLMo,
	}, "olmo_hybrid")
}

const olmoHeads = 30

// readOLMoLayers gives a model of fewer than four layers softmax attention in its last.
func readOLMoLayers(c *Config) []string {
	interval := min(4, c.Size("num_hidden_layers", c.family.defaults.layers))
	return c.readLayerTypes(func(index int) string { return linearIf((index+1)%interval != 0) })
}

func readOLMo(c *Config) block.Architecture {
	norms := block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-6)}
	mixer := readOLMoMixer(c, 0)
	attention := c.readAttention(attentionDefaults{heads: olmoHeads})
	attention.QueryKeyNorms = norms
	attention.NormsSpanHeads = true
	if olmoHasRotary(c) {
		attention.Rotary = c.readWholeRotary(attention.Width, usualRotaryBase)
	}
	feedForward := block.SwiGLU(c.hidden, c.readInner("intermediate_size", 11008))

	// Each norm has its published name first. transformers has other names for the norms of a linear layer, and
	// when it saves, it also renames the one of those that a softmax layer has.
	return block.Architecture{
		Norms: norms,
		Layer: func(l block.Layer, index int) {
			if c.layerTypes[index] == linear {
				mixerNorm := l.FirstOf("attention_layer_norm", "input_layernorm")
				feedForwardNorm := l.FirstOf("feedforward_layer_norm", "post_attention_layernorm")
				l.PreNorm(mixerNorm, mixer.Load(l.Under("linear_attn.")))
				l.PreNorm(feedForwardNorm, feedForward.Load(l.Under("mlp.")))
			} else {
				attentionNorm := l.FirstOf("post_attention_layernorm", "feedforward_layer_norm")
				l.PostNorm(attention.Load(l.Under("self_attn.")), attentionNorm)
				l.PostNorm(feedForward.Load(l.Under("mlp.")), "post_feedforward_layernorm")
			}
		},
	}
}

// olmoHasRotary is false if rope_theta is null, as it is in the published models. A missing key has its default.
func olmoHasRotary(c *Config) bool {
	const key = "rope_theta"
	keys := rotaryKeys(c.Config)
	return !keys.IsNull(key) && !holderOf(key, keys, c.Config).IsNull(key)
}

func readOLMoMixer(c *Config, _ int) block.Mixer {
	c.requireSiLU("hidden_act")
	heads := c.Size("num_attention_heads", olmoHeads)
	keyHeads := c.Size("linear_num_key_heads", heads)
	keyWidth := c.Size("linear_key_head_dim", 3*c.hidden/(4*keyHeads))
	mixer := block.GatedDeltaNet{
		Hidden:      c.hidden,
		KeyHeads:    keyHeads,
		ValueHeads:  c.Size("linear_num_value_heads", heads),
		KeyWidth:    keyWidth,
		ValueWidth:  c.Size("linear_value_head_dim", 2*keyWidth),
		ConvTaps:    c.Size("linear_conv_kernel_dim", 4),
		NormEpsilon: 1e-5, // whatever rms_norm_eps is
		OutputGate:  neural.SiLUAfter,
	}
	if c.Bool("linear_allow_neg_eigval", true) {
		mixer.BetaMultiplier = 2
	}
	c.requireGroups("linear_num_value_heads", mixer.ValueHeads, "linear_num_key_heads", mixer.KeyHeads)
	mixer.Tensors = mixer.SeparateTensors()
	return mixer
}

func startOLMo(c *Config, _ int) map[string]distribution {
	// In spite of their names, these two keys bound the rates and not their logarithms.
	leastRate := c.Float("linear_a_log_min", 0)
	if leastRate < 0 {
		c.Refuse("linear_a_log_min", "want a number from 0 up")
	}
	return map[string]distribution{
		"A_log": logOfUniform(leastRate, readPositive(c.Config, "linear_a_log_max", 16)),
		"dt_bias": deltaBias(
			readPositive(c.Config, "linear_dt_min", 0.001),
			readPositive(c.Config, "linear_dt_max", 0.1),
			c.Float("linear_dt_init_floor", 1e-4),
		),
	}
}
