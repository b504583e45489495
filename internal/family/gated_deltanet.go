package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// Gated DeltaNet has the gated delta rule in every layer that attn does not list.
func init() {
	f := flaFamily(func(c *Config) block.Architecture {
		return c.readFLAModel(readGatedDeltaNetMixer(c, 0).Load, usualHiddenRatio)
	})
	f.defaults.layers = 21
	f.start = startGatedDeltaNet
	f.mixers = &mixers{
		name:     "attn.",
		marker:   "A_log",
		read:     readGatedDeltaNetMixer,
		harmless: []string{"D"}, // Older code saved this, and never used it.
	}
	register(f, "gated_deltanet")
}

func readGatedDeltaNetMixer(c *Config, _ int) block.Mixer {
	heads, width := c.Size("num_heads", 6), c.Size("head_dim", 256)
	mixer := block.GatedDeltaNet{
		Hidden:         c.hidden,
		KeyHeads:       heads,
		ValueHeads:     c.Size("num_v_heads", heads),
		KeyWidth:       width,
		ValueWidth:     c.readExpandedWidth("expand_v", 2, width, 1),
		ConvTaps:       c.readConvTaps(true),
		NormEpsilon:    c.readFLAEpsilon(),
		OutputGate:     c.readOutputGate("use_gate", true),
		BetaMultiplier: c.readFLABetaMultiplier(),
	}
	c.requireGroups("num_v_heads", mixer.ValueHeads, "num_heads", mixer.KeyHeads)
	isSigmoid := c.Choice("output_gate_activation", "swish", "silu", "sigmoid") == "sigmoid"
	if isSigmoid && mixer.OutputGate != neural.NoGate {
		mixer.OutputGate = neural.SigmoidAfter
	}
	mixer.Tensors = mixer.SeparateTensors()
	return mixer
}

func startGatedDeltaNet(*Config, int) map[string]distribution {
	return map[string]distribution{"A_log": logOfUniform(0, 16), "dt_bias": deltaBias(0.001, 0.1, 1e-4)}
}
