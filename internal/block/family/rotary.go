package family

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/neural"
)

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

// readRotary reads the rotary embedding of heads of some width, given the share of a head that it
// turns by default. A scaled embedding raises the model's positions to those that it reaches.
func (m *Model) readRotary(width int, defaultShare float64) neural.RotarySettings {
	const shareKey, baseKey = "partial_rotary_factor", "rope_theta"
	c, keys := m.Config, rotaryKeys(m.Config)

	base := holderOf(baseKey, keys, c).Float(baseKey, 10000)
	if base <= 1 {
		holderOf(baseKey, keys, c).Refuse(baseKey, "want a number above 1")
	}
	share := holderOf(shareKey, keys, c).Float(shareKey, defaultShare)
	rotated := int(float64(width) * share)
	if share < 0 || share > 1 || rotated%2 != 0 {
		holderOf(shareKey, keys, c).Refuse(shareKey, "want an even number of a head's %d channels", width)
		return neural.RotarySettings{}
	}

	rotary := neural.PlainRotary(rotated, base)
	typeKey := "rope_type"
	if !keys.Has(typeKey) {
		typeKey = "type"
	}
	switch keys.Choice(typeKey, "default", "linear", "llama3", "yarn") {
	case "linear":
		m.scaleLinearly(&rotary, keys)
	case "llama3":
		m.scaleAsLlama3(&rotary, keys)
	case "yarn":
		m.scaleAsYaRN(&rotary, keys, base)
	}
	return rotary
}

// readWholeRotary is [Model.readRotary] for a family that always turns the whole of a head.
func (m *Model) readWholeRotary(width int) neural.RotarySettings {
	rotary := m.readRotary(width, 1)
	if 2*len(rotary.Frequencies) != width {
		m.Config.Refuse("partial_rotary_factor", "want 1, here and in rope_parameters: this family turns whole heads")
	}
	return rotary
}

// scaleLinearly slows every pair of channels down by the same factor.
func (m *Model) scaleLinearly(r *neural.RotarySettings, keys *checkpoint.Config) {
	factor := readPositive(keys, "factor", 0)
	slowDown(r, factor, func(int) float64 { return 1 })
	m.reach(factor * float64(m.Positions))
}

// scaleAsLlama3 slows down the pairs that made only a few turns over the positions of pretraining.
func (m *Model) scaleAsLlama3(r *neural.RotarySettings, keys *checkpoint.Config) {
	original := m.readOriginalPositions(keys)
	fewTurns := readPositive(keys, "low_freq_factor", 0)
	manyTurns := readPositive(keys, "high_freq_factor", 0)
	if manyTurns < fewTurns {
		keys.Refuse("high_freq_factor", "want at least low_freq_factor")
	}
	slowDown(r, readPositive(keys, "factor", 0), func(pair int) float64 {
		turns := original * r.Frequencies[pair] / (2 * math.Pi)
		return 1 - ramp(turns, fewTurns, manyTurns)
	})
}

// scaleAsYaRN does that too, along a ramp over the pairs' indices. It also sharpens the attention.
func (m *Model) scaleAsYaRN(r *neural.RotarySettings, keys *checkpoint.Config, base float64) {
	original := m.readOriginalPositions(keys)
	factor := readPositive(keys, "factor", float64(m.Positions)/original)

	pairs := float64(len(r.Frequencies))
	pairThatMakes := func(turns float64) float64 {
		return pairs * math.Log(original/(2*math.Pi*turns)) / math.Log(base)
	}
	first := pairThatMakes(readPositive(keys, "beta_fast", 32))
	last := pairThatMakes(readPositive(keys, "beta_slow", 1))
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
	r.Magnitude = readPositive(keys, "attention_factor", magnitude)
	m.reach(factor * original)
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
func (m *Model) readOriginalPositions(keys *checkpoint.Config) float64 {
	const key = "original_max_position_embeddings"
	return float64(holderOf(key, m.Config, keys).Int(key, m.Positions, 1, mostPositions))
}

// reach raises the model's positions. The recipes for long contexts leave max_position_embeddings as it was.
func (m *Model) reach(positions float64) {
	m.Positions = max(m.Positions, int(min(positions, mostPositions)))
}

// readPositive returns a key that is a positive number of moderate size. With a default of 0 it is required.
func readPositive(c *checkpoint.Config, key string, fallback float64) float64 {
	value := c.Float(key, fallback)
	if moderate := 1e-9 <= value && value <= 1e9; !moderate {
		c.Refuse(key, "want a number from 1e-9 to 1e9")
		return 1
	}
	return value
}
