package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// Mamba-2 has nothing but mixers.
func init() {
	register(&family{
		defaults:   defaults{hidden: 4096, layers: 64, vocabulary: 32768, deviation: 0.1},
		names:      mambaNames,
		layerTypes: []string{linear},
		readLayers: everyLayer(linear),
		read:       readMamba2,
		mixers:     &mixers{name: "mixer.", marker: "A_log", read: readMamba2Mixer},
		modules:    modules{spared: mambaOutput},
		padding:    noPadding,
		start:      startMamba2,
	}, "mamba2")
}

func readMamba2(c *Config) block.Architecture {
	mixer := readMamba2Mixer(c, 0)
	return block.Architecture{
		Norms: block.RMSNorms{Epsilon: readMamba2Epsilon(c)},
		Layer: func(l block.Layer, _ int) { l.PreNorm("norm", mixer.Load(l.Under("mixer."))) },
	}
}

// readMamba2Mixer reads the keys of both transformers and flash-linear-attention, which save their
// models under the same model_type.
func readMamba2Mixer(c *Config, _ int) block.Mixer {
	c.requireSiLU("hidden_act")
	savedByFLA := c.Has("norm_eps") || c.Has("dt_limit")
	defaultGroups := 8
	if savedByFLA {
		defaultGroups = 1
	}
	mixer := block.Mamba2{
		Hidden:        c.hidden,
		Width:         c.Size("head_dim", 64),
		StateSize:     c.Size("state_size", 128),
		Groups:        c.Size("n_groups", defaultGroups),
		ConvTaps:      c.Size("conv_kernel", 4),
		InBias:        c.Bool("use_bias", false),
		OutBias:       c.Bool("use_bias", false),
		ConvBias:      c.Bool("use_conv_bias", true),
		SkipByChannel: c.Bool("D_has_hdim", false),
		NormEpsilon:   readMamba2Epsilon(c),
		NormGate:      neural.SiLUBefore,
	}
	defaultHeads := 128
	followsExpand := !c.Has("num_heads") && (savedByFLA || c.Has("expand"))
	if followsExpand {
		defaultHeads = int(c.Float("expand", 2)*float64(c.hidden)) / mixer.Width
	}
	mixer.Heads = c.Size("num_heads", defaultHeads)
	c.requireGroups("num_heads", mixer.Heads, "n_groups", mixer.Groups)

	limit := eitherKey(c, "time_step_limit", "dt_limit", noDeltaLimit, c.readDeltaLimit)
	mixer.MinDelta, mixer.MaxDelta = limit.min, limit.max

	if c.Bool("rmsnorm", true) {
		mixer.NormGroups = mixer.Groups
	}
	// Old configs of transformers say true here, and its code has always ignored them.
	if savedByFLA && c.Bool("norm_before_gate", false) {
		mixer.NormGate = neural.SiLUAfter
	}
	return mixer
}

func readMamba2Epsilon(c *Config) float64 {
	return eitherKey(c, "layer_norm_epsilon", "norm_eps", 1e-5, c.Epsilon)
}

// eitherKey returns a setting that has two spellings. A library that saves the other's config
// again adds its own key with the default, so a key that differs from the default wins.
func eitherKey[T comparable](c *Config, key, otherKey string, fallback T, read func(string, T) T) T {
	value, other := read(key, fallback), read(otherKey, fallback)
	if value == fallback {
		return other
	}
	if other != fallback && other != value {
		c.Refuse(otherKey, "want the same as %s, which is %v", key, value)
	}
	return value
}

func startMamba2(c *Config, layer int) map[string]distribution {
	start := startHybridMamba2(c, layer)
	start["dt_bias"] = c.readDeltaBias()
	start["conv1d.weight"] = kaiming(1)
	start["out_proj.weight"] = kaiming(1)
	if c.Bool("rescale_prenorm_residual", false) {
		start["out_proj.weight"] = kaiming(len(c.layerTypes))
	}
	return start
}
