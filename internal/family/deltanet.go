package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// DeltaNet has the delta rule, with no decay, in every layer that attn does not list.
func init() {
	f := flaFamily(func(c *Config) block.Architecture {
		return c.readFLAModel(readDeltaNetMixer(c, 0).Load, usualHiddenRatio)
	})
	f.mixers = &mixers{name: "attn.", marker: "o_norm.weight", read: readDeltaNetMixer}
	register(f, "delta_net")
}

var queryKeyActivations = activations{
	"silu":     neural.SiLU,
	"relu":     neural.ReLU,
	"elu":      neural.ELUPlusOne,
	"identity": neural.Identity,
}

// readDeltaNetMixer does not read use_output_norm, since the reference has that norm whatever the key says.
func readDeltaNetMixer(c *Config, _ int) block.Mixer {
	heads := c.Size("num_heads", 16)
	return block.DeltaNet{
		Hidden:         c.hidden,
		Heads:          heads,
		KeyWidth:       c.readExpandedWidth("expand_k", 1, c.hidden, heads),
		ValueWidth:     c.readExpandedWidth("expand_v", 1, c.hidden, heads),
		ConvTaps:       c.readConvTaps(true),
		NormEpsilon:    c.readFLAEpsilon(),
		OutputGate:     c.readOutputGate("use_gate", false),
		Activation:     c.readActivation("qk_activation", neural.SiLU, queryKeyActivations),
		SumNorm:        c.Choice("qk_norm", "l2", "sum") == "sum",
		ConstantBeta:   !c.readSwitch("use_beta", true),
		BetaMultiplier: c.readFLABetaMultiplier(),
	}
}
