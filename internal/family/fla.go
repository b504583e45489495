package family

import (
	"math"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// This file has what the families of flash-linear-attention, or fla, share. None of them reads the keys that
// only choose a kernel, such as attn_mode, or use_l2warp, which adds a gradient with no loss behind it.

// flaFamily returns a family that has fla's names, defaults and types of layer. Its weights start in the usual way.
func flaFamily(read func(*Config) block.Architecture) *family {
	return &family{
		defaults:   defaults{hidden: 2048, layers: 24, vocabulary: 32000, positions: 2048, deviation: 0.02},
		names:      names{prefix: "model.", embeddings: []string{"embeddings", "embed_tokens"}, finalNorm: "norm"},
		layerTypes: []string{linear, softmax},
		readLayers: readFLALayers,
		read:       read,

		checkTensors: refuseSharedConv,
		padding:      optionalPadding,
		drawsPadding: true,
	}
}

// refuseSharedConv refuses the oldest checkpoints, which convolve a token before they project it. The key alone
// does not show that, since later code kept it in configs and ignored it.
func refuseSharedConv(c *Checkpoint) error {
	if c.Tensors.Has(c.Settings.Prefix + "layers.0.attn.h_conv1d.weight") {
		c.config.Refuse("share_conv_kernel", "want a convolution each for q, k and v: h_conv1d is not supported")
	}
	return c.config.Err()
}

func readFLALayers(c *Config) (layerTypes []string) {
	for _, keys := range c.softmaxKeys() {
		layerTypes = append(layerTypes, linearIf(keys == nil))
	}
	return layerTypes
}

// softmaxKeys returns the object in attn that describes each layer, or nil for a layer that has a mixer.
func (c *Config) softmaxKeys() []*checkpoint.Config {
	byLayer := make([]*checkpoint.Config, c.Size("num_hidden_layers", c.family.defaults.layers))
	for _, keys := range c.ObjectOrObjects("attn") {
		if !keys.Has("layers") {
			keys.Refuse("layers", "want a list of the layers that have softmax attention")
		}
		for _, index := range keys.Ints("layers") {
			if index < 0 || index >= len(byLayer) || byLayer[index] != nil {
				keys.Refuse("layers", "want layers from 0 to %d, none of them twice in attn", len(byLayer)-1)
				break
			}
			byLayer[index] = keys
		}
	}
	return byLayer
}

// readFLAAttention returns the settings of each layer that has softmax attention, by its index.
func (c *Config) readFLAAttention() map[int]block.Attention {
	byLayer := map[int]block.Attention{}
	byKeys := map[*checkpoint.Config]block.Attention{}
	for index, keys := range c.softmaxKeys() {
		if keys == nil {
			continue
		}
		if _, isRead := byKeys[keys]; !isRead {
			byKeys[keys] = c.readSoftmaxKeys(keys)
		}
		byLayer[index] = byKeys[keys]
	}
	return byLayer
}

func (c *Config) readSoftmaxKeys(keys *checkpoint.Config) block.Attention {
	heads := keys.Size("num_heads", 0)
	a := block.Attention{
		Hidden:   c.hidden,
		Heads:    heads,
		KeyHeads: keys.Size("num_kv_heads", heads),
		Width:    max(c.hidden/heads, 1),
		InBias:   keys.Bool("qkv_bias", false),
		OutBias:  keys.Bool("o_bias", false),
	}
	a.Scale = 1 / math.Sqrt(float64(a.Width))
	if c.hidden%heads != 0 || heads%a.KeyHeads != 0 {
		keys.Refuse("num_heads", "want a divisor of hidden_size that is a multiple of num_kv_heads")
	}

	rotated := keys.Int("rotary_dim", a.Width, 1, a.Width)
	if rotated%2 != 0 {
		keys.Refuse("rotary_dim", "want an even number of a head's %d channels", a.Width)
	}
	base := keys.Float("rope_theta", usualRotaryBase)
	if base < 1 {
		keys.Refuse("rope_theta", "want a number from 1 up")
	}
	a.Rotary = neural.PlainRotary(rotated, base)

	// A window that holds the longest sequence hides nothing.
	if keys.Int("window_size", c.positions, 1, math.MaxInt32) < c.positions {
		keys.Refuse("window_size", "want null, or at least max_position_embeddings: a sliding window is not supported")
	}
	return a
}

// usualHiddenRatio is the default of hidden_ratio in most families, and what null stands for in all.
const usualHiddenRatio = 4

// readFLAModel returns the model that most of fla's families are, given the default of hidden_ratio. Each layer
// has a mixer or softmax attention, and then SwiGLU.
func (c *Config) readFLAModel(loadMixer func(graph.Loader) graph.Block, hiddenRatio float64) block.Architecture {
	if c.Has("attnres_block_size") {
		c.Refuse("attnres_block_size", "want null: attention residuals are not supported")
	}
	attention := c.readFLAAttention()
	feedForward := c.readFLAFeedForward(hiddenRatio)

	return block.Architecture{
		Norms: block.RMSNorms{Epsilon: c.readFLAEpsilon()},
		Layer: func(l block.Layer, index int) {
			// An older DeltaNet with norm_first has each norm inside the block that it comes before.
			firstNorm, secondNorm := l.FirstOf("attn_norm", "attn.norm"), l.FirstOf("mlp_norm", "mlp.norm")
			if c.layerTypes[index] == linear {
				l.PreNorm(firstNorm, loadMixer(l.Under("attn.")))
			} else {
				l.PreNorm(firstNorm, attention[index].Load(l.Under("attn.")))
			}
			l.PreNorm(secondNorm, loadFLAFeedForward(l.Under("mlp."), feedForward))
		},
	}
}

// readFLAEpsilon also reads the key of the oldest configs, with which those models were trained.
func (c *Config) readFLAEpsilon() float64 {
	return c.Epsilon(c.spelling("norm_eps", "rms_norm_eps"), 1e-6)
}

func (c *Config) readFLAFeedForward(hiddenRatio float64) block.FeedForward {
	// SwiGLU has three matrices where a plain block has two, so it is ⅔ as wide.
	inner := c.readFLAInner(impliedInner{hiddenRatio: hiddenRatio, thirds: 2, multiple: 256})
	feedForward := block.SwiGLU(c.hidden, inner)
	if c.Choice("hidden_act", "swish", "silu", "powlu") == "powlu" {
		feedForward.Activation = neural.PowLU
	}
	return feedForward
}

// An impliedInner gives the width inside a feed-forward block if the config has no intermediate_size. That is
// hidden_size · hidden_ratio · thirds/3, rounded up to a multiple.
type impliedInner struct {
	hiddenRatio float64 // the default of that key
	thirds      float64
	multiple    int
}

func (c *Config) readFLAInner(implied impliedInner) int {
	if c.Has("intermediate_size") {
		return c.readInner("intermediate_size", 0)
	}
	ratio := c.Float("hidden_ratio", implied.hiddenRatio)
	if c.IsNull("hidden_ratio") {
		ratio = usualHiddenRatio
	}
	inner := math.Floor(float64(c.hidden) * ratio * implied.thirds / 3)
	if inner < 1 || inner > mostInner {
		c.Refuse("hidden_ratio", "want a feed-forward block of 1 to %d channels", mostInner)
		inner = 1
	}
	return implied.multiple * int(math.Ceil(inner/float64(implied.multiple)))
}

// loadFLAFeedForward also reads older checkpoints, whose gate_proj has the rows of up_proj after its own.
func loadFLAFeedForward(l graph.Loader, feedForward block.FeedForward) graph.Block {
	feedForward.Tensors.Up = l.FirstOf("up_proj", "gate_proj")
	return feedForward.Load(l)
}
