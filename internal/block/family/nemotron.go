package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/neural"
)

// Each layer of Nemotron-H is one block, which is called mixer whatever it is.
var nemotronH = family{
	hidden: 4096, layers: 4,
	block: "mixer", marker: "A_log",
	read: readNemotron, whole: wholeNemotron, training: nemotronTraining,
}

// nemotronLetters are the types of layer in hybrid_override_pattern.
var nemotronLetters = map[byte]string{'M': Linear, '*': Softmax, '-': FeedForward, 'E': "moe"}

// readNemotron follows NVIDIA's code, which clamps Δ to time_step_limit. transformers 5.17 ignores
// that key, and floors Δ at time_step_min.
func readNemotron(m *Model) (layerType func(int) string) {
	c := m.Config
	c.Choice("mamba_hidden_act", "silu", "swish")
	limit := readStepLimit(c, "mamba_dt_limit", readStepLimit(c, "time_step_limit", noStepLimit))
	mixer := block.Mamba2{
		Hidden:      m.Hidden,
		Heads:       c.Size("mamba_num_heads", 128),
		Width:       c.Size("mamba_head_dim", 64),
		StateSize:   c.Size("ssm_state_size", 128),
		Groups:      c.Size("mamba_n_groups", c.Size("n_groups", 8)),
		ConvTaps:    c.Size("mamba_d_conv", c.Size("conv_kernel", 4)),
		InBias:      c.Bool("use_bias", false),
		OutBias:     c.Bool("use_bias", false),
		ConvBias:    c.Bool("mamba_conv_bias", c.Bool("use_conv_bias", true)),
		MinStep:     limit.min,
		MaxStep:     limit.max,
		NormEpsilon: nemotronEpsilon(c),
		NormGate:    neural.SiLUBefore,
	}
	mixer.NormGroups = mixer.Groups
	requireGroups(c, "mamba_num_heads", mixer.Heads, "n_groups", mixer.Groups)
	m.Mixer = everyLayer(mixer)

	// The list or the pattern settles the number of layers, whatever num_hidden_layers says.
	pattern := c.String("hybrid_override_pattern", "ME*-")
	layers := len(pattern)
	if listed := c.Strings(layerTypesKey(c)); listed != nil {
		layers = len(listed)
	}
	m.LayerTypes = make([]string, layers)
	return func(index int) string {
		layerType, known := nemotronLetters[pattern[index]]
		if !known {
			c.Refuse("hybrid_override_pattern", "want one of M, *, - and E for each layer")
		}
		return layerType
	}
}

func nemotronEpsilon(c *checkpoint.Config) float64 { return c.Epsilon("layer_norm_epsilon", 1e-5) }

func wholeNemotron(m *Model) whole {
	c := m.Config
	defaults := attentionDefaults{heads: 32, keyHeads: 8, width: c.Size("attention_head_dim", 128)}
	attention := readAttention(m, defaults)
	c.Choice("mlp_hidden_act", "relu2")
	feedForward := block.SquaredReLU{
		Hidden: m.Hidden,
		Inner:  readInner(c, "intermediate_size", 21504),
		Bias:   c.Bool("mlp_bias", false),
	}

	return whole{
		vocabulary: 131072,
		positions:  4096,
		embeddings: []string{"embeddings", "embedding"},
		finalNorm:  "norm_f",
		norms:      block.NormStyle{Epsilon: nemotronEpsilon(c)},
		layer: func(index int) []block.ResidualSettings {
			only := block.Branch{Prefix: "mixer."}
			switch m.LayerTypes[index] {
			case Softmax:
				only.Block = attention
			case FeedForward:
				only.Block = feedForward
			default:
				only = m.mixerBranch(index)
			}
			return []block.ResidualSettings{residual("norm", only)}
		},
	}
}
