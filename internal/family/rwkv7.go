package family

import (
	"cmp"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

// RWKV-7 has the config and the names that flash-linear-attention gives it.
func init() {
	f := flaFamily(readRWKV7)
	f.start = startRWKV7
	register(f, "rwkv7")
}

func readRWKV7(c *Config) block.Architecture {
	norms := block.LayerNorms{Epsilon: c.Epsilon("norm_eps", 1e-5), Bias: c.readSwitch("norm_bias", true)}
	normsEmbedding := c.readSwitch("norm_first", true)
	attention := c.readFLAAttention()
	channelMix := readChannelMix(c)

	first := readTimeMix(c, norms.Epsilon)
	later := first
	later.Values = block.TowardFirstValues
	if c.layerTypes[0] == softmax {
		later.Values = block.TowardZeros
	}

	return block.Architecture{
		Norms: norms,
		Layer: func(l block.Layer, index int) {
			if index == 0 && normsEmbedding {
				l.Add(l.Norm("pre_norm"))
			}
			switch {
			case c.layerTypes[index] == softmax:
				l.PreNorm("attn_norm", attention[index].Load(l.Under("attn.")))
			case index == 0:
				l.PreNorm("attn_norm", first.Load(l.Under("attn.")))
			default:
				l.PreNorm("attn_norm", later.Load(l.Under("attn.")))
			}
			l.PreNorm("ffn_norm", channelMix.Load(l.Under("ffn.")))
		},
	}
}

// readRWKVHeadWidth reads num_heads only if head_dim is null, since it is wrong in some published configs.
func readRWKVHeadWidth(c *Config) int {
	readDivisor := func(key string) int {
		divisor := c.Size(key, 64)
		if c.hidden%divisor != 0 {
			c.Refuse(key, "want a divisor of hidden_size, which is %d", c.hidden)
			return c.hidden
		}
		return divisor
	}
	if !c.IsNull("head_dim") {
		return readDivisor("head_dim")
	}
	if !c.Has("num_heads") {
		c.Refuse("head_dim", "want a number, unless there is num_heads")
	}
	return c.hidden / readDivisor("num_heads")
}

// readTimeMix returns the mixer of the first layer.
func readTimeMix(c *Config, epsilon float64) block.TimeMix {
	width := readRWKVHeadWidth(c)
	heads := c.hidden / width

	// A rank that is null grows with the model.
	rank := func(key string, fallback int, factor float64) int {
		if c.IsNull(key) {
			return 32 * max(int(math.RoundToEven(factor*math.Sqrt(float64(c.hidden))/32)), 1)
		}
		return c.Size(key, fallback)
	}
	widening := float64(width) / 64 // against the usual head

	// The reference's own kernel has a larger ε than PyTorch's, which only puts a floor of 1e-12 under the norm.
	keyEpsilon := 1e-24
	if c.readSwitch("fuse_norm", true) {
		keyEpsilon = 1e-6
	}
	return block.TimeMix{
		Hidden:     c.hidden,
		Heads:      heads,
		ValueWidth: readRWKVValues(c) / heads,
		Ranks: block.TimeMixRanks{
			Decay: rank("decay_low_rank_dim", 64, 2.5*widening),
			Rate:  rank("a_low_rank_dim", 64, 2.5*widening),
			Value: rank("v_low_rank_dim", 16, 1.7*widening),
			Gate:  rank("gate_low_rank_dim", 128, 5),
		},
		NormEpsilon: float64(width) * epsilon,
		KeyEpsilon:  keyEpsilon,
		Values:      block.FirstValues,
	}
}

// readRWKVValues returns the width of a token's values. value_dim may list one for each layer, but those of
// the mixers must agree, since each blends its values with the first's.
func readRWKVValues(c *Config) int {
	const key = "value_dim"
	if !c.Has(key) {
		return c.hidden
	}
	listed := c.IntOrInts(key)
	if len(listed) == 1 {
		listed = slices.Repeat(listed, len(c.layerTypes))
	}
	if len(listed) != len(c.layerTypes) {
		c.Refuse(key, "want one number, or one for each of the %d layers", len(c.layerTypes))
		return c.hidden
	}
	var values int
	for index, width := range listed {
		if c.layerTypes[index] == softmax {
			continue
		}
		values = cmp.Or(values, width)
		if width != values || width < c.hidden || width > mostInner || width%c.hidden != 0 {
			c.Refuse(key, "want the same multiple of hidden_size for every mixer, up to %d", mostInner)
			return c.hidden
		}
	}
	return cmp.Or(values, c.hidden)
}

func readChannelMix(c *Config) block.ChannelMix {
	return block.ChannelMix{
		Hidden:     c.hidden,
		Inner:      c.readFLAInner(impliedInner{hiddenRatio: usualHiddenRatio, thirds: 3, multiple: 32}),
		Activation: c.readActivation("hidden_act", neural.ReLUSquared, flaActivations),
	}
}
