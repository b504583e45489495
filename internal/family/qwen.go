package family

import (
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// Qwen3-Next and Qwen3.5 have Gated DeltaNet in most layers, and softmax attention in every fourth.
func init() {
	next := qwen{hidden: 2048, layers: 48, vocabulary: 151936, keyHeads: 2, inner: 5632, experts: 512, active: 10}
	next.tensors = qwen3NextTensors
	dense := qwen{hidden: 4096, layers: 32, vocabulary: 248320, keyHeads: 4, inner: 12288}
	dense.tensors = qwen35Tensors
	sparse := qwen{hidden: 2048, layers: 40, vocabulary: 248320, keyHeads: 2, inner: 1, experts: 256, active: 8}
	sparse.tensors = qwen35Tensors

	register(next.family(), "qwen3_next")
	register(dense.family(), "qwen3_5", "qwen3_5_text")
	register(sparse.family(), "qwen3_5_moe", "qwen3_5_moe_text")
}

// A qwen is what Qwen's hybrids differ in: the defaults of their keys, and the names of their mixers' tensors.
type qwen struct {
	hidden, layers, vocabulary, keyHeads, inner, experts, active int

	tensors func(block.GatedDeltaNet) block.DeltaNetTensors
}

func (q qwen) family() *family {
	return &family{
		defaults:     defaults{hidden: q.hidden, layers: q.layers, vocabulary: q.vocabulary, positions: 32768, deviation: 0.02},
		names:        usualNames,
		layerTypes:   []string{linear, softmax},
		readLayers:   readQwenLayers,
		read:         q.read,
		checkTensors: refuseMLX,
		mixers:       &mixers{name: "linear_attn.", marker: "A_log", read: q.readMixer},
		padding:      optionalPadding,
		start:        startQwen,
	}
}

func readQwenLayers(c *Config) []string {
	interval := c.Size("full_attention_interval", 4)
	return c.readLayerTypes(func(index int) string { return linearIf((index+1)%interval != 0) })
}

func (q qwen) read(c *Config) block.Architecture {
	norms := block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-6), Offset: 1}
	mixer := q.readMixer(c, 0)
	attention := c.readAttention(attentionDefaults{heads: 16, keyHeads: q.keyHeads, width: 256})
	attention.Rotary = c.readRotary(attention.Width, usualRotaryBase, 0.25)
	attention.QueryKeyNorms = norms
	attention.Gated = true
	if !c.Bool("attn_output_gate", true) {
		c.Refuse("attn_output_gate", "want true: this family's attention always has its gate")
	}
	loadFeedForward := q.readFeedForward(c)

	return block.Architecture{
		Norms: norms,
		Layer: func(l block.Layer, index int) {
			if c.layerTypes[index] == linear {
				l.PreNorm("input_layernorm", mixer.Load(l.Under("linear_attn.")))
			} else {
				l.PreNorm("input_layernorm", attention.Load(l.Under("self_attn.")))
			}
			l.PreNorm("post_attention_layernorm", loadFeedForward(l.Under("mlp."), index))
		},
	}
}

func (q qwen) readMixer(c *Config, _ int) block.Mixer {
	c.requireSiLU("hidden_act")
	mixer := block.GatedDeltaNet{
		Hidden:      c.hidden,
		KeyHeads:    c.Size("linear_num_key_heads", 16),
		ValueHeads:  c.Size("linear_num_value_heads", 32),
		KeyWidth:    c.Size("linear_key_head_dim", 128),
		ValueWidth:  c.Size("linear_value_head_dim", 128),
		ConvTaps:    c.Size("linear_conv_kernel_dim", 4),
		NormEpsilon: c.Epsilon("rms_norm_eps", 1e-6),
		OutputGate:  neural.SiLUAfter,
		TiledOutput: c.Bool(tiledOutputKey, false),
	}
	if c.Choice("output_gate_type", "silu", "swish", "sigmoid") == "sigmoid" {
		mixer.OutputGate = neural.SigmoidAfter
	}
	c.requireGroups("linear_num_value_heads", mixer.ValueHeads, "linear_num_key_heads", mixer.KeyHeads)
	refuseDoubledBeta(c.Config)
	mixer.Tensors = q.tensors(mixer)
	if c.Bool(splitInputsKey, false) {
		mixer.Tensors.Modules = qwen3NextTensors(mixer).Inputs
	}
	return mixer
}

func qwen35Tensors(s block.GatedDeltaNet) block.DeltaNetTensors {
	qkv := 2*s.Keys() + s.Values()
	return block.DeltaNetTensors{
		Inputs: []graph.Part{
			graph.Whole("in_proj_qkv", qkv),
			graph.Whole("in_proj_z", s.Values()),
			graph.Whole("in_proj_b", s.ValueHeads),
			graph.Whole("in_proj_a", s.ValueHeads),
		},
		Convs:  []graph.Part{graph.Whole("conv1d", qkv)},
		Norm:   "norm",
		Output: "out_proj",
	}
}

// qwen3NextTensors has all the input projections in two weights, with the rows of each key head together.
func qwen3NextTensors(s block.GatedDeltaNet) block.DeltaNetTensors {
	group := s.ValueHeads / s.KeyHeads
	tensors := qwen35Tensors(s)
	tensors.Inputs = []graph.Part{
		graph.Interleaved("in_proj_qkvz", s.KeyHeads, s.KeyWidth, s.KeyWidth, group*s.ValueWidth, group*s.ValueWidth),
		graph.Interleaved("in_proj_ba", s.KeyHeads, group, group),
	}
	return tensors
}

// readFeedForward returns what loads the second half of a layer.
func (q qwen) readFeedForward(c *Config) func(l graph.Loader, index int) graph.Block {
	dense := block.SwiGLU(c.hidden, c.readInner("intermediate_size", q.inner))
	count := c.Int("num_experts", q.experts, 0, mostExperts)
	if count == 0 {
		return func(l graph.Loader, _ int) graph.Block { return dense.Load(l) }
	}

	experts := block.Experts{
		Count:  count,
		Expert: block.SwiGLU(c.hidden, c.Size("moe_intermediate_size", 512)),
		Router: []string{"gate"},
		Routing: graph.Routing{
			Active:      c.Int("num_experts_per_tok", q.active, 1, count),
			Normalise:   c.Bool("norm_topk_prob", true),
			BalanceLoss: c.readBalanceLoss(),
		},
	}
	if !experts.Routing.Normalise && c.modelType != "qwen3_next" {
		c.Refuse("norm_topk_prob", "want true: this family always normalises its experts' weights")
	}
	shared := block.SharedExpert{Expert: block.SwiGLU(c.hidden, c.Size("shared_expert_intermediate_size", 512))}

	denseLayers, interval := c.Ints("mlp_only_layers"), c.Size("decoder_sparse_step", 1)
	return func(l graph.Loader, index int) graph.Block {
		if slices.Contains(denseLayers, index) || (index+1)%interval != 0 {
			return dense.Load(l)
		}
		return block.Sum(experts.Load(l), shared.Load(l))
	}
}

// refuseMLX refuses a model that MLX has converted, since MLX has added the 1 to the norms' weights
// already. Only the order of a convolution's axes gives that away.
func refuseMLX(c *Checkpoint) error {
	for _, name := range c.Tensors.Names() {
		if !strings.HasSuffix(name, ".conv1d.weight") || c.IsSkipped(name) {
			continue
		}
		entry, err := c.Tensors.Entry(name)
		if err != nil {
			return err
		}
		if shape := entry.Shape; len(shape) == 3 && shape[1] > 1 && shape[2] == 1 {
			return c.Tensors.Errorf(name, "has shape %v, as MLX converts it. MLX also changes the norms' weights, "+
				"so use the model that it was converted from", shape)
		}
	}
	return nil
}

func startQwen(*Config, int) map[string]distribution {
	return map[string]distribution{
		"A_log":                   logOfUniform(0.01, 16),
		"dt_bias":                 constant(1),
		"norm.weight":             constant(0), // since 1 is added to it
		"linear_attn.norm.weight": constant(1),
	}
}
