package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// Each layer of Falcon-H1 has both a mixer and softmax attention, side by side.
var falconH1 = family{
	hidden: 4096, layers: 32,
	block: "mamba", marker: "A_log",
	read: readFalcon, whole: wholeFalcon, training: falconTraining,
}

func readFalcon(m *Model) (layerType func(int) string) {
	c := m.Config
	channels := c.Size("mamba_d_ssm", 1024)
	if c.IsNull("mamba_d_ssm") {
		channels = expanded(m)
	}
	mixer := readHybridMamba2(m, channels)
	mixer.OutBias = c.Bool("projectors_bias", false)
	if c.Bool("mamba_rms_norm", false) {
		mixer.NormGroups = mixer.Groups
		mixer.NormEpsilon = c.Epsilon("rms_norm_eps", 1e-5)
		mixer.NormGate = neural.SiLUBefore
		if c.Bool("mamba_norm_before_gate", true) {
			mixer.NormGate = neural.SiLUAfter
		}
	}
	parts := readMultipliers(c, "ssm_multipliers", 5)
	mixer.Multipliers = block.Mamba2Multipliers{
		Input: readMultiplier(c, "ssm_in_multiplier"),
		Z:     parts[0], X: parts[1], B: parts[2], C: parts[3], Step: parts[4],
	}
	m.Mixer = everyLayer(mixer)
	return allLinear
}

func wholeFalcon(m *Model) whole {
	c := m.Config
	settings := readAttention(m, attentionDefaults{heads: 32, keyHeads: 8})
	settings.InputMultiplier = readMultiplier(c, "attention_in_multiplier")
	settings.Scale *= readMultiplier(c, "key_multiplier")
	settings.Rotary = m.readWholeRotary(settings.Width)
	attention := block.Branch{
		Prefix:     "self_attn.",
		Block:      settings,
		Multiplier: readMultiplier(c, "attention_out_multiplier"),
	}

	gateAndDown := readMultipliers(c, "mlp_multipliers", 2)
	swiGLU := block.SwiGLU{
		Hidden:         m.Hidden,
		Inner:          readInner(c, "intermediate_size", 14336),
		Bias:           c.Bool("mlp_bias", false),
		GateMultiplier: gateAndDown[0],
	}
	feedForward := block.Branch{Prefix: "feed_forward.", Block: swiGLU, Multiplier: gateAndDown[1]}

	return whole{
		vocabulary:          128000,
		positions:           8192,
		embeddings:          []string{"embed_tokens"},
		finalNorm:           "final_layernorm",
		norms:               block.NormStyle{Epsilon: c.Epsilon("rms_norm_eps", 1e-5)},
		embeddingMultiplier: readMultiplier(c, "embedding_multiplier"),
		logitMultiplier:     readMultiplier(c, "lm_head_multiplier"),
		layer: func(index int) []block.ResidualSettings {
			mixer := m.mixerBranch(index)
			mixer.Multiplier = readMultiplier(c, "ssm_out_multiplier")
			return []block.ResidualSettings{
				residual("input_layernorm", mixer, attention),
				residual("pre_ff_layernorm", feedForward),
			}
		},
	}
}
