package family

import (
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// Each layer of Nemotron-H is one block, which is called mixer whatever it is.
func init() {
	register(&family{
		defaults:   defaults{hidden: 4096, vocabulary: 131072, positions: 4096, deviation: 0.02},
		names:      mambaNames,
		layerTypes: []string{linear, softmax, nemotronDense, nemotronSparse},
		readLayers: readNemotronLayers,
		read:       readNemotron,
		keepsHead:  true,
		mixers:     &mixers{name: "mixer.", marker: "A_log", read: readNemotronMixer},
		modules:    modules{renames: []string{"backbone.", "model."}, spared: mambaOutput},
		padding:    noPadding,
		start:      startNemotron,
	}, "nemotron_h")
}

// These types of layer have only a feed-forward block.
const (
	nemotronDense  = "mlp"
	nemotronSparse = "moe"
)

// nemotronLetters are the types of layer in hybrid_override_pattern.
var nemotronLetters = map[rune]string{'M': linear, '*': softmax, '-': nemotronDense, 'E': nemotronSparse}

// readNemotronLayers follows the list or the pattern, whatever num_hidden_layers says.
func readNemotronLayers(c *Config) []string {
	layerTypes := c.listedLayerTypes()
	if layerTypes != nil {
		return layerTypes
	}
	for _, letter := range c.String("hybrid_override_pattern", "ME*-") {
		if nemotronLetters[letter] == "" {
			c.Refuse("hybrid_override_pattern", "want one of M, *, - and E for each layer")
			return nil
		}
		layerTypes = append(layerTypes, nemotronLetters[letter])
	}
	return layerTypes
}

func readNemotron(c *Config) block.Architecture {
	mixer := readNemotronMixer(c, 0)
	attention := c.readAttention(attentionDefaults{heads: 32, keyHeads: 8, width: c.Size("attention_head_dim", 128)})
	c.Choice("mlp_hidden_act", "relu2")
	feedForward := block.FeedForward{
		Hidden:     c.hidden,
		Inner:      c.readInner("intermediate_size", 21504),
		Activation: neural.ReLUSquared,
		Bias:       c.Bool("mlp_bias", false),
		Tensors:    block.FeedForwardTensors{Up: "up_proj", Down: "down_proj"},
	}
	var loadExperts func(graph.Loader) graph.Block
	if slices.Contains(c.layerTypes, nemotronSparse) {
		loadExperts = readNemotronExperts(c, feedForward)
	}

	return block.Architecture{
		Norms: block.RMSNorms{Epsilon: readNemotronEpsilon(c)},
		Layer: func(l block.Layer, index int) {
			switch only := l.Under("mixer."); c.layerTypes[index] {
			case linear:
				l.PreNorm("norm", mixer.Load(only))
			case softmax:
				l.PreNorm("norm", attention.Load(only))
			case nemotronDense:
				l.PreNorm("norm", feedForward.Load(only))
			case nemotronSparse:
				l.PreNorm("norm", loadExperts(only))
			}
		},
	}
}

// readNemotronExperts returns what loads a layer of experts, which are like the dense block but for their sizes.
func readNemotronExperts(c *Config, dense block.FeedForward) func(graph.Loader) graph.Block {
	shared := dense
	shared.Inner = c.readInner("moe_shared_expert_intermediate_size", 7688)

	expert := dense
	expert.Hidden = c.Size("moe_latent_size", c.hidden)
	expert.Inner = c.Size("moe_intermediate_size", 7688)
	expert.Bias = false
	router := sigmoidRouter{
		countKey:     c.spelling("num_local_experts", "n_routed_experts"),
		activeKey:    "num_experts_per_tok",
		groupsKey:    "n_group",
		normaliseKey: "norm_topk_prob",
		count:        8,
		active:       2,
		scale:        1,
	}
	experts := router.readExperts(c, expert)
	if c.Has("moe_latent_size") {
		experts.Latent = &block.LatentSpace{Hidden: c.hidden, Bias: dense.Bias}
	}
	return func(l graph.Loader) graph.Block {
		return block.Sum(experts.Load(l), shared.Load(l.Under("shared_experts.")))
	}
}

func readNemotronEpsilon(c *Config) float64 { return c.Epsilon("layer_norm_epsilon", 1e-5) }

// readNemotronMixer follows NVIDIA's code, which clamps Δ to time_step_limit. transformers 5.17 ignores
// that key, and floors Δ at time_step_min.
func readNemotronMixer(c *Config, _ int) block.Mixer {
	c.requireSiLU("hidden_act")
	c.requireSiLU("mamba_hidden_act")
	limit := c.readDeltaLimit("mamba_dt_limit", c.readDeltaLimit("time_step_limit", noDeltaLimit))
	mixer := block.Mamba2{
		Hidden:      c.hidden,
		Heads:       c.Size("mamba_num_heads", 128),
		Width:       c.Size("mamba_head_dim", 64),
		StateSize:   c.Size("ssm_state_size", 128),
		Groups:      c.Size("mamba_n_groups", c.Size("n_groups", 8)),
		ConvTaps:    c.Size("mamba_d_conv", c.Size("conv_kernel", 4)),
		InBias:      c.Bool("use_bias", false),
		OutBias:     c.Bool("use_bias", false),
		ConvBias:    c.Bool("mamba_conv_bias", c.Bool("use_conv_bias", true)),
		MinDelta:    limit.min,
		MaxDelta:    limit.max,
		NormEpsilon: readNemotronEpsilon(c),
		NormGate:    neural.SiLUBefore,
	}
	mixer.NormGroups = mixer.Groups
	c.requireGroups("mamba_num_heads", mixer.Heads, "n_groups", mixer.Groups)
	return mixer
}

func startNemotron(c *Config, layer int) map[string]distribution {
	start := startHybridMamba2(c, layer)
	start["dt_bias"] = c.readDeltaBias()
	if c.Bool("rescale_prenorm_residual", true) {
		start["out_proj.weight"] = kaiming(len(c.layerTypes))
	}
	return start
}
