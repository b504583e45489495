package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// Granite 4 has Mamba-2 or softmax attention in each layer, and perhaps experts beside its feed-forward block.
func init() {
	register(&family{
		defaults:   defaults{hidden: 4096, layers: 32, vocabulary: 32000, positions: 2048, deviation: 0.02},
		names:      usualNames,
		layerTypes: []string{linear, softmax},
		readLayers: everyLayer(linear),
		read:       readGranite,
		mixers:     &mixers{name: "mamba.", marker: "A_log", read: readGraniteMixer},
		padding:    optionalPadding,
		start:      startHybridMamba2,
		modules:    modules{renames: []string{"router.layer", "router"}},
	}, "granitemoehybrid")
}

var graniteFeedForward = block.FeedForwardTensors{Gate: "input_linear", Up: "input_linear", Down: "output_linear"}

func readGranite(c *Config) block.Architecture {
	mixer := readGraniteMixer(c, 0)
	attention := c.readAttention(attentionDefaults{heads: 32})
	attention.Scale = c.readMultiplier("attention_multiplier")
	if c.Choice("position_embedding_type", "nope", "rope") == "rope" {
		attention.Rotary = c.readWholeRotary(attention.Width, usualRotaryBase)
	}
	shared := block.SwiGLU(c.hidden, c.readInner("shared_intermediate_size", 1024))
	experts := readGraniteExperts(c)
	multiplier := c.readMultiplier("residual_multiplier")

	return block.Architecture{
		Norms:               block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-6)},
		EmbeddingMultiplier: c.readMultiplier("embedding_multiplier"),
		LogitMultiplier:     1 / c.readMultiplier("logits_scaling"),
		Layer: func(l block.Layer, index int) {
			var first graph.Block
			if c.layerTypes[index] == linear {
				first = mixer.Load(l.Under("mamba."))
			} else {
				first = attention.Load(l.Under("self_attn."))
			}
			l.PreNorm("input_layernorm", block.Chain(first, l.Scale(multiplier)))

			second := loadGraniteShared(l.Under("shared_mlp."), shared)
			if experts.Count > 0 {
				second = block.Sum(second, experts.Load(l.Under("block_sparse_moe.")))
			}
			l.PreNorm("post_attention_layernorm", block.Chain(second, l.Scale(multiplier)))
		},
	}
}

// loadGraniteShared also reads the two halves of input_linear that a GGUF file has, which may differ in type.
func loadGraniteShared(l graph.Loader, shared block.FeedForward) graph.Block {
	shared.Modules = graniteFeedForward
	if !l.Has(shared.Tensors.Gate + ".weight") {
		shared.Tensors = graniteFeedForward
	}
	return shared.Load(l)
}

func readGraniteMixer(c *Config, _ int) block.Mixer {
	mixer := c.readHybridMamba2(c.expandedChannels())
	mixer.OutBias = mixer.InBias
	mixer.NormGroups = 1 // however many groups share B and C
	mixer.NormEpsilon = c.Epsilon("rms_norm_eps", 1e-6)
	mixer.NormGate = neural.SiLUBefore
	return mixer
}

func readGraniteExperts(c *Config) block.Experts {
	count := c.Int("num_local_experts", 8, 0, mostExperts)
	if count == 0 {
		return block.Experts{}
	}
	return block.Experts{
		Count:  count,
		Expert: block.SwiGLU(c.hidden, c.Size("intermediate_size", 11008)),
		Fused:  graniteFeedForward,
		Router: []string{"router.layer", "router"},
		Routing: graph.Routing{
			Active:      c.Int("num_experts_per_tok", 2, 1, count),
			Normalise:   true,
			BalanceLoss: c.readBalanceLoss(),
		},
	}
}
