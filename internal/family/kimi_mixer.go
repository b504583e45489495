package family

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
)

// This file reads Kimi Linear's mixers, and which layers have them.

// kimiKeys are the keys that linear_attn_config may have. The whole object is about the mixer,
// so any other key in it could change the result.
var kimiKeys = []string{
	"num_heads", "head_dim", "short_conv_kernel_size", "kda_layers", "full_attn_layers",
	"gate_lower_bound", "safe_gate", "use_full_rank_gate", "allow_neg_eigval",
}

// readKimiMixer reads the keys that transformers writes, and the published ones in linear_attn_config,
// which win.
func readKimiMixer(c *Config, _ int) block.Mixer {
	c.requireSiLU("hidden_act")
	published := c.Object("linear_attn_config")
	mixer := block.KDA{
		Hidden:      c.hidden,
		Heads:       published.Size("num_heads", c.Size("linear_num_heads", 32)),
		Width:       published.Size("head_dim", c.Size("linear_head_dim", 128)),
		ConvTaps:    published.Size("short_conv_kernel_size", c.Size("linear_conv_kernel_dim", 4)),
		NormEpsilon: c.Epsilon("rms_norm_eps", 1e-5),
		Bounded:     published.Has("gate_lower_bound"),
		LowerBound:  published.Float("gate_lower_bound", 0),
	}
	if mixer.LowerBound > 0 || mixer.LowerBound < -math.MaxFloat32 {
		published.Refuse("gate_lower_bound", "want a log decay, which is at most 0")
	}
	refuseOtherKDAs(c.Config, published)
	return mixer
}

func readKimiLayers(c *Config) []string {
	published := c.Object("linear_attn_config")
	kdaLayers := published.Ints("kda_layers")
	if kdaLayers == nil {
		return c.readLayerTypes(func(index int) string { return linearIf(index == 0 || index%4 != 0) })
	}
	if slices.Contains(kdaLayers, 0) && c.listedLayerTypes() == nil {
		published.Refuse("kda_layers", "want layers that are counted from 1")
	}
	slices.Sort(kdaLayers)
	return c.readLayerTypes(func(index int) string {
		_, isListed := slices.BinarySearch(kdaLayers, index+1)
		return linearIf(isListed)
	})
}

// refuseOtherKDAs refuses the settings of KDA's relatives that [block.KDA] does not follow.
func refuseOtherKDAs(c, published *checkpoint.Config) {
	for _, key := range published.Keys() {
		if published.Has(key) && !slices.Contains(kimiKeys, key) {
			published.Refuse(key, "want no such key: it is unknown, and could change the result")
		}
	}
	if published.Bool("use_full_rank_gate", false) {
		published.Refuse("use_full_rank_gate", "want false: only the output gate of low rank is supported")
	}
	refuseDoubledBeta(c)
	refuseDoubledBeta(published)

	if published.Has("gate_lower_bound") {
		return
	}
	const wantBound = "want the bound as linear_attn_config.gate_lower_bound"
	for _, object := range []*checkpoint.Config{c, published} {
		if object.Bool("safe_gate", false) {
			object.Refuse("safe_gate", wantBound)
		}
	}
	for _, key := range []string{"gate_lower_bound", "linear_lower_bound", "lower_bound"} {
		if c.Has(key) {
			c.Refuse(key, wantBound)
		}
	}
}
