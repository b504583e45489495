package family

import (
	"math"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/neural"
)

var mamba2 = family{
	hidden: 4096, layers: 64,
	block: "mixer", marker: "A_log",
	read: readMamba2, whole: wholeMamba2, training: mamba2Training,
}

// readMamba2 reads the keys of both transformers and flash-linear-attention, which save their
// models under the same model_type.
func readMamba2(m *Model) (layerType func(int) string) {
	c := m.Config
	savedByFLA := c.Has("norm_eps") || c.Has("dt_limit")
	defaultGroups := 8
	if savedByFLA {
		defaultGroups = 1
	}
	mixer := block.Mamba2{
		Hidden:        m.Hidden,
		Width:         c.Size("head_dim", 64),
		StateSize:     c.Size("state_size", 128),
		Groups:        c.Size("n_groups", defaultGroups),
		ConvTaps:      c.Size("conv_kernel", 4),
		InBias:        c.Bool("use_bias", false),
		OutBias:       c.Bool("use_bias", false),
		ConvBias:      c.Bool("use_conv_bias", true),
		SkipByChannel: c.Bool("D_has_hdim", false),
		NormEpsilon:   mamba2Epsilon(c),
		NormGate:      neural.SiLUBefore,
	}
	defaultHeads := 128
	followsExpand := !c.Has("num_heads") && (savedByFLA || c.Has("expand"))
	if followsExpand {
		defaultHeads = int(c.Float("expand", 2)*float64(m.Hidden)) / mixer.Width
	}
	mixer.Heads = c.Size("num_heads", defaultHeads)
	requireGroups(c, "num_heads", mixer.Heads, "n_groups", mixer.Groups)

	readLimit := func(key string, fallback stepLimit) stepLimit { return readStepLimit(c, key, fallback) }
	limit := eitherKey(c, "time_step_limit", "dt_limit", noStepLimit, readLimit)
	mixer.MinStep, mixer.MaxStep = limit.min, limit.max

	if c.Bool("rmsnorm", true) {
		mixer.NormGroups = mixer.Groups
	}
	// Old configs of transformers say true here, and its code has always ignored them.
	if savedByFLA && c.Bool("norm_before_gate", false) {
		mixer.NormGate = neural.SiLUAfter
	}
	m.Mixer = everyLayer(mixer)
	return allLinear
}

func mamba2Epsilon(c *checkpoint.Config) float64 {
	return eitherKey(c, "layer_norm_epsilon", "norm_eps", 1e-5, c.Epsilon)
}

func wholeMamba2(m *Model) whole {
	return whole{
		vocabulary: 32768,
		embeddings: []string{"embeddings", "embedding"},
		finalNorm:  "norm_f",
		norms:      block.NormStyle{Epsilon: mamba2Epsilon(m.Config)},
		layer: func(index int) []block.ResidualSettings {
			return []block.ResidualSettings{residual("norm", m.mixerBranch(index))}
		},
	}
}

// readHybridMamba2 reads the keys that Granite and Falcon-H1 share, for a mixer of so many channels.
func readHybridMamba2(m *Model, channels int) block.Mamba2 {
	c := m.Config
	limit := readStepLimit(c, "time_step_limit", noStepLimit)
	mixer := block.Mamba2{
		Hidden:    m.Hidden,
		Heads:     c.Size("mamba_n_heads", 128),
		StateSize: c.Size("mamba_d_state", 256),
		Groups:    c.Size("mamba_n_groups", 1),
		ConvTaps:  c.Size("mamba_d_conv", 4),
		InBias:    c.Bool("mamba_proj_bias", false),
		ConvBias:  c.Bool("mamba_conv_bias", true),
		MinStep:   limit.min,
		MaxStep:   limit.max,
	}
	requireGroups(c, "mamba_n_heads", mixer.Heads, "mamba_n_groups", mixer.Groups)
	mixer.Width = max(channels/mixer.Heads, 1)
	if !c.Is("mamba_d_head", "auto") {
		mixer.Width = c.Size("mamba_d_head", mixer.Width)
	}
	if mixer.Heads*mixer.Width != channels {
		c.Refuse("mamba_d_head", "want the mixer's %d channels divided by its %d heads", channels, mixer.Heads)
	}
	return mixer
}

// expanded returns the channels of a mixer that is mamba_expand times as wide as a token.
func expanded(m *Model) int { return int(m.Config.Float("mamba_expand", 2) * float64(m.Hidden)) }

// eitherKey returns a setting that has two spellings. A library that saves the other's config
// again adds its own key with the default, so a key that differs from the default wins.
func eitherKey[T comparable](c *checkpoint.Config, key, otherKey string, fallback T, read func(string, T) T) T {
	value, other := read(key, fallback), read(otherKey, fallback)
	if value == fallback {
		return other
	}
	if other != fallback && other != value {
		c.Refuse(otherKey, "want the same as %s, which is %v", key, value)
	}
	return value
}

// A stepLimit is the range that Δ is clamped to.
type stepLimit struct{ min, max float32 }

var noStepLimit = stepLimit{0, float32(math.Inf(1))}

func readStepLimit(c *checkpoint.Config, key string, fallback stepLimit) stepLimit {
	if !c.Has(key) {
		return fallback
	}
	if ends := c.Numbers(key); len(ends) == 2 {
		// A step is never negative, so a least step below 0 limits no more than 0 does.
		limit := stepLimit{max(float32(ends[0]), 0), float32(ends[1])}
		if limit.min <= limit.max && limit.min <= math.MaxFloat32 {
			return limit
		}
	}
	c.Refuse(key, "want a least and a greatest step that allow a step from 0 up")
	return fallback
}
