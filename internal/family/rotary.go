package family

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/neural"
)

// usualRotaryBase is the default of rope_theta in most families.
const usualRotaryBase = 10000

// rotaryKeys returns the object that describes the rotary embedding. As in transformers, the older
// spelling wins unless it is empty.
func rotaryKeys(c *checkpoint.Config) *checkpoint.Config {
	if older := c.Object("rope_scaling"); len(older.Keys()) > 0 {
		return older
	}
	return c.Object("rope_parameters")
}

// holderOf returns the first object if it has a key, and otherwise the second.
func holderOf(key string, first, second *checkpoint.Config) *checkpoint.Config {
	if first.Has(key) {
		return first
	}
	return second
}

// readRotary reads the rotary embedding of heads of some width, given the defaults of rope_theta and of
// the share of a head that it turns. A scaled embedding
// raises the model's positions to those that it reaches.
func (c *Config) readRotary(width int, defaultBase, defaultShare float64) neural.RotarySettings {
	const shareKey, baseKey = "partial_rotary_factor", "rope_theta"
	keys := rotaryKeys(c.Config)

	base := holderOf(baseKey, keys, c.Config).Float(baseKey, defaultBase)
	if base < 1 {
		holderOf(baseKey, keys, c.Config).Refuse(baseKey, "want a number from 1 up")
	}
	share := holderOf(shareKey, keys, c.Config).Float(shareKey, defaultShare)
	rotated := int(float64(width) * share)
	if share < 0 || share > 1 || rotated%2 != 0 {
		holderOf(shareKey, keys, c.Config).Refuse(shareKey, "want an even number of a head's %d channels", width)
		return neural.RotarySettings{}
	}

	rotary := neural.PlainRotary(rotated, base)
	typeKey := "rope_type"
	if !keys.Has(typeKey) {
		typeKey = "type"
	}
	switch keys.Choice(typeKey, "default", "linear", "llama3", "yarn") {
	case "linear":
		c.scaleLinearly(&rotary, keys)
	case "llama3":
		c.scaleAsLlama3(&rotary, keys)
	case "yarn":
		c.scaleAsYaRN(&rotary, keys, base)
	}
	if keys.Has(divisorsKey) {
		divideFrequencies(&rotary, keys)
	}
	return rotary
}

// readWholeRotary is [Config.readRotary] for a family that always turns the whole of a head.
func (c *Config) readWholeRotary(width int, defaultBase float64) neural.RotarySettings {
	rotary := c.readRotary(width, defaultBase, 1)
	if 2*len(rotary.Frequencies) != width {
		c.Refuse("partial_rotary_factor", "want 1, here and in rope_parameters: this family turns whole heads")
	}
	return rotary
}

// scaleLinearly slows every pair of channels down by the same factor.
func (c *Config) scaleLinearly(r *neural.RotarySettings, keys *checkpoint.Config) {
	factor := readFactor(keys, "factor", 0)
	slowDown(r, factor, func(int) float64 { return 1 })
	c.reach(factor * float64(c.positions))
}

// scaleAsLlama3 slows down the pairs that made only a few turns over the positions of pretraining.
func (c *Config) scaleAsLlama3(r *neural.RotarySettings, keys *checkpoint.Config) {
	original := c.readOriginalPositions(keys)
	fewTurns := readFactor(keys, "low_freq_factor", 0)
	manyTurns := readFactor(keys, "high_freq_factor", 0)
	if manyTurns < fewTurns {
		keys.Refuse("high_freq_factor", "want at least low_freq_factor")
	}
	slowDown(r, readFactor(keys, "factor", 0), func(pair int) float64 {
		turns := original * r.Frequencies[pair] / (2 * math.Pi)
		return 1 - ramp(turns, fewTurns, manyTurns)
	})
}

// scaleAsYaRN does that too, along a ramp over the pairs' indices. It also sharpens the attention.
func (c *Config) scaleAsYaRN(r *neural.RotarySettings, keys *checkpoint.Config, base float64) {
	original := c.readOriginalPositions(keys)
	factor := readFactor(keys, "factor", float64(c.positions)/original)

	pairs := float64(len(r.Frequencies))
	pairThatMakes := func(turns float64) float64 {
		return pairs * math.Log(original/(2*math.Pi*turns)) / max(math.Log(base), 1e-9)
	}
	first := pairThatMakes(readFactor(keys, "beta_fast", 32))
	last := pairThatMakes(readFactor(keys, "beta_slow", 1))
	if keys.Bool("truncate", true) {
		first, last = math.Floor(first), math.Ceil(last)
	}
	first, last = max(first, 0), min(last, 2*pairs-1)
	slowDown(r, factor, func(pair int) float64 { return ramp(float64(pair), first, last) })

	sharpening := func(strength float64) float64 { return 1 + 0.1*strength*math.Log(max(factor, 1)) }
	magnitude := sharpening(1)
	numerator, denominator := keys.Float("mscale", 0), keys.Float("mscale_all_dim", 0)
	if numerator != 0 && denominator != 0 {
		magnitude = sharpening(numerator) / sharpening(denominator)
	}
	r.Magnitude = readFactor(keys, "attention_factor", magnitude)
	c.reach(factor * original)
}

// divisorsKey is no key of transformers. It has all that a GGUF file keeps of Llama 3's scaling.
const divisorsKey = "gguf_frequency_divisors"

func divideFrequencies(r *neural.RotarySettings, keys *checkpoint.Config) {
	divisors := keys.Numbers(divisorsKey)
	if len(divisors) != len(r.Frequencies) {
		keys.Refuse(divisorsKey, "want %d numbers", len(r.Frequencies))
		return
	}
	for pair, divisor := range divisors {
		if usable := 1e-9 <= divisor && divisor <= 1e9; !usable {
			keys.Refuse(divisorsKey, "want numbers from 1e-9 to 1e9")
		}
		r.Frequencies[pair] /= float64(divisor)
	}
}

// slowDown moves each frequency some share of the way to itself divided by a factor.
func slowDown(r *neural.RotarySettings, factor float64, share func(pair int) float64) {
	for pair, frequency := range r.Frequencies {
		r.Frequencies[pair] += share(pair) * (frequency/factor - frequency)
	}
}

// ramp is 0 up to the start and 1 from the end on, with a straight line between them.
func ramp(x, start, end float64) float64 {
	length := cmp.Or(end-start, math.SmallestNonzeroFloat64)
	return min(max((x-start)/length, 0), 1)
}

// readOriginalPositions returns the positions that the model had before its embedding was scaled.
func (c *Config) readOriginalPositions(keys *checkpoint.Config) float64 {
	const key = "original_max_position_embeddings"
	holder := holderOf(key, c.Config, keys)
	c.scalesByPositions = !holder.Has(key) || !keys.Has("factor")
	return float64(holder.Int(key, c.positions, 1, mostPositions))
}

// reach raises the model's positions. The recipes for long contexts leave max_position_embeddings as it was.
func (c *Config) reach(positions float64) {
	c.positions = max(c.positions, int(min(positions, mostPositions)))
}

// readFactor is [readPositive] for a number whose products with positions must stay finite.
func readFactor(c *checkpoint.Config, key string, fallback float64) float64 {
	value := readPositive(c, key, fallback)
	if value < 1e-9 || value > 1e9 {
		c.Refuse(key, "want a number from 1e-9 to 1e9")
	}
	return value
}
