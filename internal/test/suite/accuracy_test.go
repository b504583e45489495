package suite

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/work"
)

var million = flag.Bool("million", false, "measure the error at T = 1,000,000")

func TestGateRegimes(t *testing.T) {
	// The usual length passes a checkpoint of the gates' gradient in every rule.
	length := size{short: 80, usual: 600, long: 8192}.chosen()
	chunks := []int{64, 1, 256, 1024}[:size{short: 1, usual: 4}.chosen()]
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		eachRegime(t, synth.Spec{Rule: op, T: length, H: 1, K: 24, V: 24}, func(c call) worstErrors {
			want := c.expect()
			worst := worstErrors{}
			for _, c := range c.onEachSet() {
				worst.add(c.requireParity(want))
			}
			for _, chunk := range chunks {
				if chunk == 1 && hasUndecayedSlots(c) {
					continue // TestLimitOfUndecayedSlots has this case.
				}
				worst.add(c.withChunk(chunk).requireParity(want))
			}
			return worst
		})
	})
}

// Rounding builds up most where nothing decays, so that is tested at the promised length
// even without -long.
func TestLongSequenceWithNoDecay(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.State)
		spec := synth.Spec{Rule: op, T: 8192, H: 1, K: 24, V: 24, Gate: synth.Key, State: true, Seed: 1}
		spec.Regime = random.Constant(0)
		c := drawWithZeroGamma(t, spec)
		want := c.expect()
		for _, chunk := range []int{0, 1, 1024} {
			c.withChunk(chunk).requireParity(want)
		}
	})
}

// Runs of one regime meet runs of another, so that large terms lie beside tiny ones.
func TestChangingRegimes(t *testing.T) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		skipWithout(t, op, rule.G)
		length := size{short: 700, usual: 2000}.chosen()
		seeds := size{short: 1, usual: 3, long: 6}.chosen()
		for seed := range seeds {
			spec := synth.Spec{Rule: op, T: length, H: 1, K: 16, V: 16, Gate: synth.Token, Seed: uint64(seed)}
			spec.Regime = changingRegime()
			spec.State = inTurn(seed, true, false)
			c := drawWithZeroGamma(t, spec)
			want := c.expect()
			for _, c := range c.onEachSet() {
				c.requireParity(want)
			}
		}
	})
}

// With nothing written to it, only the decay changes the state, and its rounding has nothing to
// average over.
func TestPureDecayNearZero(t *testing.T) {
	gates := []float64{-1e-8, -1e-6, -1e-9, -3e-9, -1e-7, -1e-5, -1e-3, -5e-3}
	for _, g := range gates[:size{short: 2, usual: len(gates)}.chosen()] {
		t.Run(fmt.Sprint(g), func(t *testing.T) {
			spec := synth.Spec{Rule: rules.GLA, T: 8192, H: 1, K: 16, V: 16, Gate: synth.Token, State: true}
			spec.Regime = random.Constant(g)
			c := drawWithZeroGamma(t, spec)
			fill(c.in.K, 0)
			c.grad.O = nil

			want := c.expect()
			worst := worstErrors{}
			for _, chunk := range []int{0, 1, 100} {
				worst.add(c.withChunk(chunk).requireParity(want))
			}
			t.Log(worst)
		})
	}
}

// The gates' gradient is a running sum, whose error must not grow with T.
func TestGateGradientDoesNotDrift(t *testing.T) {
	c := drawWithZeroGamma(t, synth.Spec{Rule: rules.GLA, T: 100_000, H: 1, K: 4, V: 4, Gate: synth.Key})
	worst := c.requireParity(c.expect())
	require.Less(t, worst[verify.DG], 2e-6)
}

func TestMillionTokens(t *testing.T) {
	if !*million {
		t.Skip("needs -million")
	}
	for _, regime := range regimes {
		t.Run(regime.name, func(t *testing.T) {
			spec := synth.Spec{Rule: rules.GLA, T: 1_000_000, H: 1, K: 16, V: 16, Gate: synth.Key, State: true}
			spec.Regime = regime.draw
			c := drawWithZeroGamma(t, spec)
			t.Log(c.requireParity(c.expect()))
		})
	}
}

const lightningHeads, lightningLayers = 16, 20

// The steepest Lightning heads overflow the usual chunked kernel at chunks of 128 and more.
// That depends on the decays and the chunk alone, so only -long uses a model's sizes.
func TestLightning(t *testing.T) {
	type layer struct{ index, length int }
	layers := []layer{{0, 300}, {10, 300}, {19, 330}}
	if *long {
		layers = []layer{{0, 1024}, {10, 1024}, {19, 1100}, {0, 8192}}
	}
	width := size{short: 16, usual: 48, long: 128}.chosen()

	for i, l := range layers {
		t.Run(fmt.Sprintf("layer=%d,T=%d", l.index, l.length), func(t *testing.T) {
			spec := synth.Spec{Rule: rules.GLA, T: l.length, H: lightningHeads, K: width, V: width, State: true}
			c := draw(t, spec)
			c.in.Gamma = decay.Lightning(lightningHeads, l.index, lightningLayers)
			want := c.expect()
			worst := worstErrors{}
			for _, chunk := range []int{0, 64, 128, 256} {
				worst.add(c.withChunk(chunk).requireParity(want))
			}
			// The slower sets get only the steepest layer, at the first chunk size that overflows.
			if i == 0 {
				for _, c := range c.onSlowerSets() {
					worst.add(c.withChunk(128).requireParity(want))
				}
			}
			t.Log(worst)
		})
	}
}

// The input of TestLightning must be one that the usual shortcut fails on. That shortcut finds the
// decay from token j to token i as exp(Gᵢ)·exp(-Gⱼ), where G is the running sum of the gates.
func TestFactoredDecayOverflows(t *testing.T) {
	overflows := func(chunk int) bool {
		for _, gamma := range decay.Lightning(lightningHeads, 0, lightningLayers).Data() {
			for i := 1; i <= chunk; i++ {
				for j := 1; j <= i; j++ {
					factored := exp32(gamma*float32(i)) * exp32(-gamma*float32(j))
					if !finite(float64(factored)) {
						return true
					}
				}
			}
		}
		return false
	}
	require.False(t, overflows(64))
	require.True(t, overflows(128))
}

// These are the shapes and options that package bench times, with fewer tokens and heads.
func TestBenchmarkedShapes(t *testing.T) {
	// The usual number of heads is enough for two tasks, and for a group that spans them.
	heads := size{short: 1, usual: 8}.chosen()
	length := size{short: 19, usual: 35, long: 100}.chosen()
	for _, shape := range synth.Shapes {
		t.Run(shape.Name, func(t *testing.T) {
			t.Parallel()
			spec := shape.Spec
			shrink := max(spec.H/heads, 1)
			spec.T = length
			spec.H /= shrink
			spec.Hq = work.CeilDiv(spec.Hq, shrink)
			spec.Hk = work.CeilDiv(spec.Hk, shrink)
			for _, gate := range []synth.Gate{synth.Token, synth.Key}[:len(gateWidths(spec.Rule))] {
				spec.Gate = gate
				c := draw(t, spec).withWorkers(1)
				want := c.expect()
				for _, c := range c.onEachSet() {
					c.requireParity(want)
				}
			}
		})
	}
}
