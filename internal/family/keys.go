package family

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/graph"
)

// This file reads the kinds of key that many families have.

// These limits are far above those of any published model, and keep every size within an int.
const (
	mostTokens    = 1 << 24
	mostPositions = 1 << 30
	mostExperts   = 1 << 16
	mostInner     = 1 << 20
)

// spelling returns the first of a key's spellings that the config has, or else the first of all.
func (c *Config) spelling(keys ...string) string {
	for _, key := range keys {
		if c.Has(key) {
			return key
		}
	}
	return keys[0]
}

// readInner returns the width inside a feed-forward block.
func (c *Config) readInner(key string, fallback int) int { return c.Int(key, fallback, 1, mostInner) }

// requireSiLU refuses any other activation under a key.
func (c *Config) requireSiLU(key string) { c.Choice(key, "silu", "swish") }

// requireGroups refuses heads that do not make equal groups.
func (c *Config) requireGroups(headsKey string, heads int, groupsKey string, groups int) {
	if heads%groups != 0 {
		c.Refuse(headsKey, "want a multiple of %s, but %d heads do not make %d groups", groupsKey, heads, groups)
	}
}

// readMultiplier returns a factor whose default is 1.
func (c *Config) readMultiplier(key string) float64 {
	factor := c.Float(key, 1)
	c.checkMultiplier(key, factor)
	return factor
}

// readMultipliers returns a list of so many factors, whose defaults are 1.
func (c *Config) readMultipliers(key string, count int) []float64 {
	factors := slices.Repeat([]float64{1}, count)
	listed := c.Numbers(key)
	if c.Has(key) && len(listed) != count {
		c.Refuse(key, "want %d numbers", count)
		return factors
	}
	for i, factor := range listed {
		factors[i] = float64(factor)
		c.checkMultiplier(key, factors[i])
	}
	return factors
}

func (c *Config) checkMultiplier(key string, factor float64) {
	usable := 1e-30 <= math.Abs(factor) && math.Abs(factor) <= 1e30
	if !usable {
		c.Refuse(key, "want a magnitude from 1e-30 to 1e30")
	}
}

// readPositive returns a key that is a positive number. With a default of 0 it is required.
func readPositive(c *checkpoint.Config, key string, fallback float64) float64 {
	value := c.Float(key, fallback)
	if value <= 0 {
		c.Refuse(key, "want a positive number")
		return 1
	}
	return value
}

// refuseDoubledBeta refuses the setting with which other delta rules let β reach 2. No tensor would give it away.
func refuseDoubledBeta(c *checkpoint.Config) {
	for _, key := range []string{"allow_neg_eigval", "linear_allow_neg_eigval"} {
		if c.Bool(key, false) {
			c.Refuse(key, "want false: this family does not double β")
		}
	}
}

// readBalanceLoss returns the factor of the router's loss, which is 0 unless the config asks for that loss.
func (c *Config) readBalanceLoss() float64 {
	if !c.Bool("output_router_logits", false) {
		return 0
	}
	return c.Float("router_aux_loss_coef", 0.001)
}

// refuseNoise refuses a key with which the reference adds noise in training.
func (c *Config) refuseNoise(key string) {
	if c.Float(key, 0) != 0 {
		c.Refuse(key, "want 0: training has no dropout or other noise")
	}
}

const paddingKey = "pad_token_id"

// noPadding is the padding of a family whose embedding treats every token alike.
func noPadding(*Config) int { return graph.NoPadding }

// optionalPadding is that of a family whose embedding follows pad_token_id. A negative token counts from
// the end of the vocabulary, as in PyTorch.
func optionalPadding(c *Config) int {
	if !c.Has(paddingKey) {
		return graph.NoPadding
	}
	return (c.Int(paddingKey, 0, -c.vocabulary, c.vocabulary-1) + c.vocabulary) % c.vocabulary
}

// paddingByDefault is optionalPadding for a family that has a padding token if the key is missing.
func paddingByDefault(token int) func(*Config) int {
	return func(c *Config) int {
		if !c.Has(paddingKey) && !c.IsNull(paddingKey) && token < c.vocabulary {
			return token
		}
		return optionalPadding(c)
	}
}
