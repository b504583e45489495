package family

import (
	"maps"
	"math"
	"math/rand/v2"
)

// startRWKV7 follows flash-linear-attention. Most vectors are curves along the channels, which change with depth.
func startRWKV7(c *Config, layer int) map[string]distribution {
	layers := float64(len(c.layerTypes))
	if layer < 0 {
		return map[string]distribution{
			"embeddings.weight": independent(func(r *rand.Rand, _ int) float64 { return uniform(r, -1e-4, 1e-4) }),
			"lm_head.weight":    orthogonal(0.5 * math.Sqrt(max(float64(c.vocabulary)/float64(c.hidden), 1))),
		}
	}

	depth := float64(layer) / max(layers-1, 1) // from 0 to 1
	height := 1 - float64(layer)/layers        // from 1 to nearly 0
	shares := func(power float64) distribution {
		return independent(func(_ *rand.Rand, channel int) float64 {
			return 1 - math.Pow(float64(channel)/float64(c.hidden), power)
		})
	}
	start := map[string]distribution{
		"ffn.x_k":          shares(math.Pow(height, 4)),
		"ffn.key.weight":   orthogonal(1),
		"ffn.value.weight": constant(0),
	}
	if c.layerTypes[layer] == softmax {
		return start
	}

	// A curve is given a channel's place, from 0 to 1, and a zigzag that goes from -1 to 1 within each head.
	width := readRWKVHeadWidth(c)
	curve := func(f func(place, zigzag float64) float64) distribution {
		return func(_ *rand.Rand, values []float32, _ []int) {
			for i := range values {
				inHead := 2*float64(i%width)/float64(max(width-1, 1)) - 1
				values[i] = float32(f(float64(i)/float64(max(len(values)-1, 1)), inHead*math.Abs(inHead)))
			}
		}
	}
	maps.Copy(start, map[string]distribution{
		"attn.x_r": shares(0.2 * height),
		"attn.x_w": shares(0.9 * height),
		"attn.x_k": shares(0.7 * height),
		"attn.x_v": shares(0.7 * height),
		"attn.x_a": shares(0.9 * height),
		"attn.x_g": shares(0.2 * height),
		"k_k":      curve(func(place, _ float64) float64 { return 0.76 - 0.1*place }),
		"k_a":      constant(1.02),
		"r_k":      constant(-0.04),

		"r_proj.weight": orthogonal(1),
		"k_proj.weight": orthogonal(0.1),
		"v_proj.weight": orthogonal(1),
		"o_proj.weight": constant(0),
		"g_norm.weight": constant(math.Pow(float64(layer+1)/layers, 0.7)),

		"lora.0.weight": constant(0),
		"lora.2.weight": func(r *rand.Rand, values []float32, shape []int) {
			orthogonal(0.1*math.Sqrt(max(float64(shape[1])/float64(shape[0]), 1)))(r, values, shape)
		},
		"w_lora.lora.2.bias": curve(func(place, zigzag float64) float64 {
			return -5.5 + 6*math.Pow(place, 1+math.Pow(depth, 0.3)) + 2.5*zigzag
		}),
		"a_lora.lora.2.bias": curve(func(place, zigzag float64) float64 { return -0.39 + 0.4*place + 0.3*zigzag }),
		"v_lora.lora.2.bias": curve(func(place, _ float64) float64 { return 0.93 - 0.4*place }),
	})
	return start
}
