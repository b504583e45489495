package family

import (
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/internal/block"
)

// This file has what the families share whose mixer is Mamba-2's SSD.

var mambaNames = names{prefix: "backbone.", embeddings: []string{"embeddings", "embedding"}, finalNorm: "norm_f"}

// readHybridMamba2 reads the keys that Granite and Falcon-H1 share, for a mixer of so many channels.
func (c *Config) readHybridMamba2(channels int) block.Mamba2 {
	c.requireSiLU("hidden_act")
	limit := c.readDeltaLimit("time_step_limit", noDeltaLimit)
	mixer := block.Mamba2{
		Hidden:    c.hidden,
		Heads:     c.Size("mamba_n_heads", 128),
		StateSize: c.Size("mamba_d_state", 256),
		Groups:    c.Size("mamba_n_groups", 1),
		ConvTaps:  c.Size("mamba_d_conv", 4),
		InBias:    c.Bool("mamba_proj_bias", false),
		ConvBias:  c.Bool("mamba_conv_bias", true),
		MinDelta:  limit.min,
		MaxDelta:  limit.max,
	}
	c.requireGroups("mamba_n_heads", mixer.Heads, "mamba_n_groups", mixer.Groups)
	mixer.Width = max(channels/mixer.Heads, 1)
	if !c.Is("mamba_d_head", "auto") {
		mixer.Width = c.Size("mamba_d_head", mixer.Width)
	}
	if mixer.Heads*mixer.Width != channels {
		c.Refuse("mamba_d_head", "want the mixer's %d channels divided by its %d heads", channels, mixer.Heads)
	}
	return mixer
}

// expandedChannels returns the channels of a mixer that is mamba_expand times as wide as a token.
func (c *Config) expandedChannels() int { return int(c.Float("mamba_expand", 2) * float64(c.hidden)) }

// A deltaLimit is the range that Δ is clamped to.
type deltaLimit struct{ min, max float32 }

var noDeltaLimit = deltaLimit{0, float32(math.Inf(1))}

func (c *Config) readDeltaLimit(key string, fallback deltaLimit) deltaLimit {
	if !c.Has(key) {
		return fallback
	}
	if ends := c.Numbers(key); len(ends) == 2 {
		// Δ is never negative, so a least value below 0 limits no more than 0 does.
		limit := deltaLimit{max(float32(ends[0]), 0), float32(ends[1])}
		if limit.min <= limit.max && limit.min <= math.MaxFloat32 {
			return limit
		}
	}
	c.Refuse(key, "want a least and a greatest step that allow a step from 0 up")
	return fallback
}

// startHybridMamba2 is the start of the mixers of Granite and Falcon-H1, which the other families add to.
func startHybridMamba2(*Config, int) map[string]distribution {
	logRates := independent(func(_ *rand.Rand, head int) float64 { return math.Log(float64(head + 1)) })
	return map[string]distribution{"A_log": logRates, "dt_bias": constant(1), ".D": constant(1)}
}

// readDeltaBias returns the start of dt_bias. The keys of older configs win.
func (c *Config) readDeltaBias() distribution {
	return deltaBias(
		readPositive(c.Config, "mamba_dt_min", readPositive(c.Config, "time_step_min", 0.001)),
		readPositive(c.Config, "mamba_dt_max", readPositive(c.Config, "time_step_max", 0.1)),
		c.Float("mamba_dt_init_floor", c.Float("time_step_floor", 1e-4)),
	)
}
