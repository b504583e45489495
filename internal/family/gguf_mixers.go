package family

import (
	"math"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

// logRates returns A_log, of which the file has -exp(A_log).
func logRates(l gguf.Scope) gguf.Tensor {
	const lowest = -200 // The file has 0 for any that is lower than about -104.
	rates := l.Take("ssm_a")
	return flattened(rates).Map(func(rate float64) float64 { return max(math.Log(-rate), lowest) })
}

func flattened(t gguf.Tensor) gguf.Tensor { return t.Reshape(int(t.Elements())) }

// ssdSizes are those of Mamba-2's mixer.
type ssdSizes struct{ heads, width, stateSize, groups, convTaps int }

func readSSDSizes(t gguf.Scope) ssdSizes {
	heads, channels := t.Size("ssm.time_step_rank", 0), t.Int("ssm.inner_size", 0)
	if channels == 0 || channels%heads != 0 {
		t.Refuse("ssm.inner_size", "want a multiple of the %d heads", heads)
	}
	return ssdSizes{
		heads:     heads,
		width:     channels / heads,
		stateSize: t.Size("ssm.state_size", 0),
		groups:    t.Size("ssm.group_count", 0),
		convTaps:  t.Size("ssm.conv_kernel", 0),
	}
}

// translateSSD translates the tensors of Mamba-2's mixer.
func translateSSD(l gguf.Scope) {
	l.Rename("ssm_in", "in_proj")
	l.Rename("ssm_conv1d", "conv1d")
	l.Rename("ssm_out", "out_proj")
	l.Put("dt_bias", l.Take("ssm_dt.bias"))
	l.Put("A_log", logRates(l))
	l.Put("D", flattened(l.Take("ssm_d")))
	if l.HasTensor("ssm_norm.weight") {
		l.Put("norm.weight", flattened(l.Take("ssm_norm.weight")))
	}
}

// translateHybridSSD sets the keys that [Config.readHybridMamba2] reads, and returns the mixer's channels.
func translateHybridSSD(t gguf.Scope, layers []gguf.Scope) int {
	sizes := readSSDSizes(t)
	t.Config["mamba_n_heads"] = sizes.heads
	t.Config["mamba_d_state"] = sizes.stateSize
	t.Config["mamba_n_groups"] = sizes.groups
	t.Config["mamba_d_conv"] = sizes.convTaps
	t.Config["mamba_proj_bias"] = anyHas(layers, "ssm_in.bias")
	t.Config["mamba_conv_bias"] = anyHas(layers, "ssm_conv1d.bias")
	return sizes.heads * sizes.width
}
