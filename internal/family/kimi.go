package family

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
)

// Kimi Linear has KDA in most layers and latent attention in the others. All but the first have experts.
func init() {
	register(&family{
		defaults:   defaults{hidden: 2304, layers: 27, vocabulary: 163840, positions: 1 << 20, deviation: 0.02},
		names:      usualNames,
		layerTypes: []string{linear, softmax},
		readLayers: readKimiLayers,
		read:       readKimi,
		keepsHead:  true,
		mixers:     &mixers{name: "self_attn.", marker: "o_norm.weight", read: readKimiMixer},
		modules:    modules{renames: []string{"block_sparse_moe.", "mlp.", "self_attn.f_", "self_attn.forget_gate.f_"}},
		padding:    paddingByDefault(163839),
		start:      startKimi,
	}, "kimi_linear")
}

// readKimi prefers the published spelling of a key to that of transformers' class, as transformers does.
func readKimi(c *Config) block.Architecture {
	const limitKey = "model_max_length"
	c.positions = c.Int(limitKey, c.positions, 1, mostPositions)
	c.limitKeys = []string{limitKey}
	mixer := readKimiMixer(c, 0)
	attention := readKimiAttention(c)
	loadFeedForward := readKimiFeedForward(c)

	return block.Architecture{
		Norms: block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-5)},
		Layer: func(l block.Layer, index int) {
			if c.layerTypes[index] == linear {
				l.PreNorm("input_layernorm", mixer.Load(l.Under("self_attn.")))
			} else {
				l.PreNorm("input_layernorm", attention.Load(l.Under("self_attn.")))
			}
			l.PreNorm("post_attention_layernorm", loadFeedForward(l, index))
		},
	}
}

func readKimiAttention(c *Config) block.LatentAttention {
	const mostHeads, widest = 1 << 12, 1 << 14 // These keep the rows of a projection within an int.
	attention := block.LatentAttention{
		Hidden:       c.hidden,
		Heads:        c.Int("num_attention_heads", 32, 1, mostHeads),
		OwnWidth:     c.Int("qk_nope_head_dim", 128, 1, widest),
		SharedWidth:  c.Int("qk_rope_head_dim", 64, 0, widest),
		ValueWidth:   c.Int("v_head_dim", 128, 1, widest),
		KeyValueRank: c.Size("kv_lora_rank", 512),
		Bias:         c.Bool("attention_bias", false),

		ExactExpansion: c.Bool(exactExpansionKey, false),
	}
	if c.Has("q_lora_rank") {
		attention.QueryRank = c.Size("q_lora_rank", 1)
	}
	if c.Size("num_key_value_heads", attention.Heads) < attention.Heads {
		c.Refuse("num_key_value_heads", "want %d: latent attention has keys for every head", attention.Heads)
	}
	if !c.Bool("mla_use_nope", true) {
		c.Refuse("mla_use_nope", "want true: this family has no rotary embedding")
	}
	return attention
}

// readKimiFeedForward returns what loads the second half of a layer.
func readKimiFeedForward(c *Config) func(l block.Layer, index int) graph.Block {
	dense := block.SwiGLU(c.hidden, c.readInner("intermediate_size", 9216))
	inner := c.Size("moe_intermediate_size", 1024)
	sharedCount := c.Int(c.spelling("num_shared_experts", "n_shared_experts"), 1, 1, mostInner/inner)
	shared := block.SwiGLU(c.hidden, sharedCount*inner)
	router := sigmoidRouter{
		countKey:     c.spelling("num_experts", "num_local_experts"),
		activeKey:    c.spelling("num_experts_per_token", "num_experts_per_tok"),
		groupsKey:    c.spelling("num_expert_group", "n_group"),
		normaliseKey: c.spelling("moe_renormalize", "norm_topk_prob"),
		count:        256,
		active:       8,
		scale:        2.446,
	}
	experts := router.readExperts(c, mixtralExpert(c.hidden, inner))
	isSparse := readKimiSparseLayers(c)

	return func(l block.Layer, index int) graph.Block {
		if !isSparse[index] {
			return dense.Load(underMixtralName(l, "down_proj.weight"))
		}
		half := underMixtralName(l, "gate.weight")
		return block.Sum(experts.Load(half), shared.Load(half.Under("shared_experts.")))
	}
}

// readKimiSparseLayers says for each layer whether it has experts.
func readKimiSparseLayers(c *Config) []bool {
	const key = "mlp_layer_types"
	isSparse := make([]bool, len(c.layerTypes))
	if !c.Has(key) {
		first, interval := c.Int("first_k_dense_replace", 1, 0, math.MaxInt32), c.Size("moe_layer_freq", 1)
		for index := range isSparse {
			isSparse[index] = index >= first && index%interval == 0
		}
		return isSparse
	}

	listed := c.Strings(key)
	isUnknown := func(layerType string) bool { return layerType != "dense" && layerType != "sparse" }
	if len(listed) != len(isSparse) || slices.ContainsFunc(listed, isUnknown) {
		c.Refuse(key, "want dense or sparse for each of the %d layers", len(isSparse))
		return isSparse
	}
	for index, layerType := range listed {
		isSparse[index] = layerType == "sparse"
	}
	return isSparse
}

func startKimi(*Config, int) map[string]distribution {
	return map[string]distribution{"A_log": logOfUniform(1, 16), "dt_bias": deltaBias(0.001, 0.1, 1e-4)}
}
