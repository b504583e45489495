package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// Each layer of Falcon-H1 has both Mamba-2 and softmax attention, side by side.
func init() {
	register(&family{
		defaults:   defaults{hidden: 4096, layers: 32, vocabulary: 128000, positions: 8192, deviation: 0.02},
		names:      names{prefix: "model.", embeddings: []string{"embed_tokens"}, finalNorm: "final_layernorm"},
		layerTypes: []string{linear},
		readLayers: everyLayer(linear),
		read:       readFalcon,
		mixers:     &mixers{name: "mamba.", marker: "A_log", read: readFalconMixer},
		modules:    modules{spared: mambaOutput},
		padding:    paddingByDefault(0),
		start:      startHybridMamba2,
	}, "falcon_h1")
}

func readFalcon(c *Config) block.Architecture {
	mixer := readFalconMixer(c, 0)
	mixerOut := c.readMultiplier("ssm_out_multiplier")

	attention := c.readAttention(attentionDefaults{heads: 32, keyHeads: 8})
	attention.Scale *= c.readMultiplier("key_multiplier")
	attention.Rotary = c.readWholeRotary(attention.Width, usualRotaryBase)
	attentionIn := c.readMultiplier("attention_in_multiplier")
	attentionOut := c.readMultiplier("attention_out_multiplier")

	gateAndDown := c.readMultipliers("mlp_multipliers", 2)
	feedForward := block.SwiGLU(c.hidden, c.readInner("intermediate_size", 14336))
	feedForward.Bias = c.Bool("mlp_bias", false)
	feedForward.GateMultiplier = gateAndDown[0]

	return block.Architecture{
		Norms:               block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-5)},
		EmbeddingMultiplier: c.readMultiplier("embedding_multiplier"),
		LogitMultiplier:     c.readMultiplier("lm_head_multiplier"),
		Layer: func(l block.Layer, _ int) {
			l.PreNorm("input_layernorm", block.Sum(
				block.Chain(mixer.Load(l.Under("mamba.")), l.Scale(mixerOut)),
				block.Chain(l.Scale(attentionIn), attention.Load(l.Under("self_attn.")), l.Scale(attentionOut)),
			))
			l.PreNorm("pre_ff_layernorm", block.Chain(feedForward.Load(l.Under("feed_forward.")), l.Scale(gateAndDown[1])))
		},
	}
}

func readFalconMixer(c *Config, _ int) block.Mixer {
	channels := c.Size("mamba_d_ssm", 1024)
	if c.IsNull("mamba_d_ssm") {
		channels = c.expandedChannels()
	}
	mixer := c.readHybridMamba2(channels)
	mixer.OutBias = c.Bool("projectors_bias", false)
	if c.Bool("mamba_rms_norm", false) {
		mixer.NormGroups = mixer.Groups
		mixer.NormEpsilon = c.Epsilon("rms_norm_eps", 1e-5)
		mixer.NormGate = neural.SiLUBefore
		if c.Bool("mamba_norm_before_gate", true) {
			mixer.NormGate = neural.SiLUAfter
		}
	}
	parts := c.readMultipliers("ssm_multipliers", 5)
	mixer.Multipliers = block.Mamba2Multipliers{
		Input: c.readMultiplier("ssm_in_multiplier"),
		Z:     parts[0], X: parts[1], B: parts[2], C: parts[3], Delta: parts[4],
	}
	return mixer
}
