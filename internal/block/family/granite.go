package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

var granite = family{
	hidden: 4096, layers: 32,
	block: "mamba", marker: "A_log",
	read: readGranite, whole: wholeGranite, training: graniteTraining,
}

func readGranite(m *Model) (layerType func(int) string) {
	mixer := readHybridMamba2(m, expanded(m))
	mixer.OutBias = mixer.InBias
	mixer.NormGroups = 1 // however many groups share B and C
	mixer.NormEpsilon = m.Config.Epsilon("rms_norm_eps", 1e-6)
	mixer.NormGate = neural.SiLUBefore
	m.Mixer = everyLayer(mixer)
	return allLinear
}

func wholeGranite(m *Model) whole {
	c := m.Config
	attention := readAttention(m, attentionDefaults{heads: 32})
	attention.Scale = readMultiplier(c, "attention_multiplier")
	if c.Choice("position_embedding_type", "nope", "rope") == "rope" {
		attention.Rotary = m.readWholeRotary(attention.Width)
	}

	multiplier := readMultiplier(c, "residual_multiplier")
	shared := block.SwiGLU{Hidden: m.Hidden, Inner: readInner(c, "shared_intermediate_size", 1024), Fused: true}
	feedForward := []block.Branch{{Prefix: "shared_mlp.", Block: shared, Multiplier: multiplier}}
	if count := c.Int("num_local_experts", 8, 0, mostExperts); count > 0 {
		experts := block.Experts{
			Hidden:  m.Hidden,
			Inner:   c.Size("intermediate_size", 11008),
			Count:   count,
			Router:  []string{"router.layer", "router"},
			Routing: block.Routing{Active: c.Int("num_experts_per_tok", 2, 1, count)},
		}
		sparse := block.Branch{Prefix: "block_sparse_moe.", Block: experts, Multiplier: multiplier}
		feedForward = append(feedForward, sparse)
	}

	return whole{
		vocabulary:          32000,
		positions:           2048,
		embeddings:          []string{"embed_tokens"},
		finalNorm:           "norm",
		norms:               block.NormStyle{Epsilon: c.Epsilon("rms_norm_eps", 1e-6)},
		embeddingMultiplier: readMultiplier(c, "embedding_multiplier"),
		logitMultiplier:     1 / readMultiplier(c, "logits_scaling"),
		layer: func(index int) []block.ResidualSettings {
			mixer := m.mixerOrAttention(index, attention)
			mixer.Multiplier = multiplier
			return []block.ResidualSettings{
				residual("input_layernorm", mixer),
				residual("post_attention_layernorm", feedForward...),
			}
		},
	}
}
