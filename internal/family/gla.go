package family

import (
	"math"

	"github.com/linattn/linattn/internal/block"
)

// GLA has gated linear attention in every layer that attn does not list.
func init() {
	f := flaFamily(func(c *Config) block.Architecture {
		return c.readFLAModel(readGLAMixer(c, 0).Load, usualHiddenRatio)
	})
	f.mixers = &mixers{name: "attn.", marker: "gk_proj.0.weight", read: readGLAMixer}
	register(f, "gla")
}

var glaKeys = linearAttentionKeys{
	heads:        4,
	expandKeys:   0.5,
	expandValues: 1,
	featureMaps:  flaActivations,
}

// readGLAMixer reads neither use_gk nor use_gv, which the config class keeps and the reference never looks at.
func readGLAMixer(c *Config, _ int) block.Mixer {
	mixer := block.GLA{LinearAttention: c.readLinearAttention(glaKeys), LeastGate: float32(math.Inf(-1))}
	mixer.ConvTaps = c.readConvTaps(false)
	if c.Has("clamp_min") {
		mixer.LeastGate = float32(c.Float("clamp_min", 0))
	}
	if mixer.LeastGate > 0 {
		c.Refuse("clamp_min", "want a log decay, which is at most 0")
	}
	return mixer
}
