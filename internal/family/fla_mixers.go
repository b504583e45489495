package family

import (
	"maps"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// This file reads the keys that the mixers of flash-linear-attention share.

// readSwitch returns a key that is true or false. The reference takes null for false, whatever the default is.
func (c *Config) readSwitch(key string, fallback bool) bool {
	return c.Bool(key, fallback) && !c.IsNull(key)
}

// readConvTaps returns the taps of the short convolutions, or 0 if there are none.
func (c *Config) readConvTaps(isUsual bool) int {
	if !c.readSwitch("use_short_conv", isUsual) {
		return 0
	}
	return c.Size("conv_size", 4)
}

// readOutputGate returns the gate that a key turns on or off.
func (c *Config) readOutputGate(key string, isUsual bool) neural.Gate {
	if !c.readSwitch(key, isUsual) {
		return neural.NoGate
	}
	return neural.SiLUAfter
}

// readFLABetaMultiplier returns 2 if β may reach that, and otherwise 0 for none.
func (c *Config) readFLABetaMultiplier() float64 {
	if c.Bool("allow_neg_eigval", false) {
		return 2
	}
	return 0
}

// readExpandedWidth returns the width of a head, given that some heads share so many channels times a key.
func (c *Config) readExpandedWidth(key string, fallback float64, channels, heads int) int {
	const widest = 1 << 16
	exact := c.Float(key, fallback) * float64(channels) / float64(heads)
	width := math.Round(exact)
	if width < 1 || width > widest || math.Abs(exact-width) > 1e-9*width {
		c.Refuse(key, "want a whole number of channels from 1 to %d in each head, but that gives %g", widest, exact)
		return 1
	}
	return int(width)
}

// activations are those that a key can name.
type activations map[string]neural.Activation

// flaActivations are those of fla's own table, which GLA and RWKV-7 look in.
var flaActivations = activations{
	"relu":       neural.ReLU,
	"sqrelu":     neural.ReLUSquared,
	"sigmoid":    neural.Sigmoid,
	"logsigmoid": neural.LogSigmoid,
	"silu":       neural.SiLU,
	"swish":      neural.SiLU,
	"gelu":       neural.GELUByTanh,
}

// readActivation returns the activation that a key names, or else a default.
func (c *Config) readActivation(key string, fallback neural.Activation, byName activations) neural.Activation {
	if !c.Has(key) {
		return fallback
	}
	return byName[c.Choice(key, slices.Sorted(maps.Keys(byName))...)]
}

// linearAttentionKeys are what GLA and RetNet differ in: the defaults of their keys, and their feature maps.
type linearAttentionKeys struct {
	heads                    int
	expandKeys, expandValues float64
	featureMaps              activations
}

func (c *Config) readLinearAttention(keys linearAttentionKeys) block.LinearAttention {
	heads := c.Size("num_heads", keys.heads)
	a := block.LinearAttention{
		Hidden:      c.hidden,
		Heads:       heads,
		KeyHeads:    c.Size("num_kv_heads", heads),
		KeyWidth:    c.readExpandedWidth("expand_k", keys.expandKeys, c.hidden, heads),
		ValueWidth:  c.readExpandedWidth("expand_v", keys.expandValues, c.hidden, heads),
		FeatureMap:  c.readActivation("feature_map", neural.Identity, keys.featureMaps),
		NormEpsilon: c.readFLAEpsilon(),
		OutputGate:  c.readOutputGate("use_output_gate", true),
	}
	c.requireGroups("num_heads", a.Heads, "num_kv_heads", a.KeyHeads)

	// hidden_act is the output gate's too. The norm's name shows only whether one kernel ran it with that gate.
	isSwish := c.Choice("hidden_act", "swish", "silu") == "swish"
	a.Norm = []string{"g_norm", "g_norm_swish_gate"}
	if isSwish && a.OutputGate != neural.NoGate && c.readSwitch("fuse_norm", true) {
		slices.Reverse(a.Norm)
	}
	if !c.readSwitch("elementwise_affine", true) {
		a.Norm = nil
	}
	return a
}
