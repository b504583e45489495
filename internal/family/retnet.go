package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// RetNet has retention in every layer that attn does not list. That needs positions, so it cannot run alone.
func init() { register(flaFamily(readRetNet), "retnet") }

var retNetKeys = linearAttentionKeys{
	heads:        8,
	expandKeys:   1,
	expandValues: 2,

	// These are transformers' names, which are not those of GLA.
	featureMaps: activations{
		"linear":            neural.Identity,
		"relu":              neural.ReLU,
		"relu2":             neural.ReLUSquared,
		"sigmoid":           neural.Sigmoid,
		"silu":              neural.SiLU,
		"swish":             neural.SiLU,
		"gelu":              neural.GELU,
		"gelu_new":          neural.GELUByTanh,
		"gelu_pytorch_tanh": neural.GELUByTanh,
	},
}

// readRetNet does not read use_short_conv, which the reference never hands to this mixer.
func readRetNet(c *Config) block.Architecture {
	if c.Has("decoder_embed_dim") {
		c.Refuse("decoder_embed_dim", "want flash-linear-attention's RetNet: TorchScale's is another model")
	}
	mixer := block.Retention{LinearAttention: c.readLinearAttention(retNetKeys)}
	if mixer.KeyWidth%2 != 0 {
		c.Refuse("expand_k", "want an even number of channels in each head, but that gives %d", mixer.KeyWidth)
	}
	mixer.Rotary = neural.PlainRotary(mixer.KeyWidth, usualRotaryBase)
	const hiddenRatio = 2
	return c.readFLAModel(mixer.Load, hiddenRatio)
}
