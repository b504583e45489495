package suite

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

var million = flag.Bool("million", false, "measure the error at T = 1,000,000")

var regimes = []struct {
	name string
	draw random.Draw
}{
	{"mild", synth.Mild},
	{"0", random.Constant(0)},
	{"-1e-8", random.Constant(-1e-8)},
	{"-1e-6", random.Constant(-1e-6)},
	{"-1e-4", random.Constant(-1e-4)},
	{"-1 to 0", random.Uniform(-1, 0)},
	{"-12 to -8", random.Uniform(-12, -8)},
	{"-60 to -40", random.Uniform(-60, -40)},
	{"-110 to -70", random.Uniform(-110, -70)},
	{"5% at -1e4", sometimes(0.05, random.Constant(-1e4), random.Constant(-0.01))},
	{"5% at -Inf", sometimes(0.05, random.Constant(math.Inf(-1)), random.Constant(-0.01))},
	{"-30, 1% at 0", sometimes(0.01, random.Constant(0), random.Constant(-30))},
	{"any", anyGate},
}

// worstErrors keeps the largest error of each result, for the tables in docs/numerics.md.
type worstErrors map[string]float64

func (w worstErrors) add(errors map[string]float64) {
	for name, e := range errors {
		w[name] = max(w[name], e)
	}
}

func (w worstErrors) String() (row string) {
	for _, name := range verify.Names {
		if e, ok := w[name]; ok {
			row += fmt.Sprintf("%s %.1e  ", name, e)
		}
	}
	return row
}

// regimeSpec has a Gamma of zeros, so that its gradient is checked and G alone sets the regime.
func regimeSpec(s synth.Spec) (inputs, outputs) {
	in, grad := s.Make()
	if cmp.Or(s.Rule, rules.GLA).Has(rule.Gamma) {
		in.Gamma = filled(0, s.H)
	}
	return in, grad
}

var tokenAndKey = []synth.Gate{synth.Token, synth.Key}

// eachRegime runs a test for every rule, regime and width of gate, and logs its worst errors.
func eachRegime(t *testing.T, s synth.Spec, test func(*testing.T, inputs, outputs, worstErrors)) {
	eachRule(t, func(t *testing.T, op *rule.Rule) {
		for seed, regime := range regimes {
			t.Run(regime.name, func(t *testing.T) {
				worst := worstErrors{}
				for _, s.Gate = range tokenAndKey {
					s.Rule, s.Regime, s.Seed, s.State, s.Norm = op, regime.draw, uint64(seed), true, seed%2 == 0
					in, grad := regimeSpec(s)
					test(t, in, grad, worst)
				}
				t.Log(worst)
			})
		}
	})
}

// unlessShort returns the size that a test runs at.
func unlessShort(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

func TestGateRegimes(t *testing.T) {
	eachRegime(t, synth.Spec{Rule: rules.GLA, T: unlessShort(8192, 300), H: 1, K: 24, V: 24}, func(t *testing.T, in inputs, grad outputs, worst worstErrors) {
		want := expect(t, in, grad)
		testkit.EachSet(t, func(t *testing.T, set simd.Set) {
			for _, chunk := range []int{0, 64, 1, 256, 1024}[:unlessShort(5, 2)] {
				if chunk == 0 || set == simd.Available()[0] {
					worst.add(requireAgrees(t, want, run(t, in, grad, rule.Options{ChunkSize: chunk, Kernels: set}), in.G.Shape(), chunk))
				}
			}
		})
	})
}

// Runs of one regime meet runs of another, so that large terms lie beside tiny ones.
func TestChangingRegimes(t *testing.T) {
	eachRuleAndSet(t, func(t *testing.T, op *rule.Rule, set simd.Set) {
		for seed := range uint64(unlessShort(6, 2)) {
			current, left := regimes[0].draw, 0
			in, grad := regimeSpec(synth.Spec{Rule: op, T: 2000, H: 1, K: 16, V: 16, Gate: synth.Token, State: seed%2 == 0, Seed: seed,
				Regime: func(r *rand.Rand) float64 {
					if left--; left < 0 {
						current, left = regimes[r.IntN(len(regimes))].draw, r.IntN(300)
					}
					return current(r)
				}})
			requireParity(t, in, grad, rule.Options{})
		}
	})
}

// With nothing written to it, only the decay changes the state, and rounding has nothing to average over.
func TestPureDecayNearZero(t *testing.T) {
	for _, g := range []float64{-1e-8, -1e-6, -1e-9, -3e-9, -1e-7, -1e-5, -1e-3, -5e-3}[:unlessShort(8, 2)] {
		in, grad := regimeSpec(synth.Spec{Rule: rules.GLA, T: 8192, H: 1, K: 16, V: 16, Gate: synth.Token, Regime: random.Constant(g), State: true})
		in.K, grad.O = filled(0, in.K.Shape()...), nil
		want, worst := expect(t, in, grad), worstErrors{}
		for _, chunk := range []int{0, 1, 100} {
			worst.add(requireAgrees(t, want, run(t, in, grad, rule.Options{ChunkSize: chunk}), g, chunk))
		}
		t.Log(g, worst)
	}
}

func TestDecodingRegimes(t *testing.T) {
	eachRegime(t, synth.Spec{Rule: rules.GLA, T: unlessShort(4096, 100), H: 1, K: 18, V: 19}, func(t *testing.T, in inputs, _ outputs, worst worstErrors) {
		want := verify.Expected{}
		require.NoError(t, want.AddForward(new(oracle.Meter), oracle.Widen(in)))
		testkit.EachSet(t, func(t *testing.T, set simd.Set) {
			worst.add(requireAgrees(t, want, verify.Collect(decode(t, in, 0), gradients{Rule: in.Rule}), in.G.Shape()))
		})
	})
}

// The gates' gradient is a running sum, whose error must not grow with T.
func TestGateGradientDoesNotDrift(t *testing.T) {
	in, grad := regimeSpec(synth.Spec{Rule: rules.GLA, T: 100000, H: 1, K: 4, V: 4, Gate: synth.Key})
	require.Less(t, requireAgrees(t, expect(t, in, grad), run(t, in, grad, rule.Options{}))[verify.DG], 2e-6)
}

func TestMillionTokens(t *testing.T) {
	if !*million {
		t.Skip("needs -million")
	}
	for _, regime := range regimes {
		in, grad := regimeSpec(synth.Spec{Rule: rules.GLA, T: 1e6, H: 1, K: 16, V: 16, Gate: synth.Key, Regime: regime.draw, State: true})
		t.Log(regime.name, worstErrors(requireAgrees(t, expect(t, in, grad), run(t, in, grad, rule.Options{}), regime.name)))
	}
}

// The fault that started the project: 16 Lightning heads at chunks of 128 and more.
func TestLightning(t *testing.T) {
	for _, c := range []struct{ layer, tokens int }{{0, 1024}, {10, 1024}, {19, 1100}, {0, 8192}} {
		t.Run(fmt.Sprintf("layer=%d,T=%d", c.layer, c.tokens), func(t *testing.T) {
			if testing.Short() {
				if c.layer != 0 || c.tokens > 1024 {
					t.Skip("long")
				}
				c.tokens = 160
			}
			in, grad := synth.Spec{Rule: rules.GLA, T: c.tokens, H: 16, K: 128, V: 128, State: true}.Make()
			in.Gamma = decay.Lightning(16, c.layer, 20)
			want, worst := expect(t, in, grad), worstErrors{}
			for _, set := range testkit.Sets() {
				chunks := []int{0, 64, 128, 256}
				// The slower sets would take minutes, so they get the case that first failed.
				if set != simd.Fastest() {
					if chunks = []int{128}; c.layer != 0 || c.tokens > 1024 {
						continue
					}
				}
				for _, chunk := range chunks {
					worst.add(requireAgrees(t, want, run(t, in, grad, rule.Options{ChunkSize: chunk, Kernels: set}), set, chunk))
				}
			}
			t.Log(worst)
		})
	}
}

// The input of TestLightning must be one that the usual shortcut fails on.
func TestFactoredDecayOverflows(t *testing.T) {
	overflows := func(chunk int) bool {
		for _, gamma := range decay.Lightning(16, 0, 20).Data() {
			for i := 1; i <= chunk; i++ {
				for j := 1; j <= i; j++ {
					gi, gj := float64(gamma)*float64(i), float64(gamma)*float64(j)
					if d := float32(math.Exp(gi)) * float32(math.Exp(-gj)); !(d <= math.MaxFloat32) {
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

// These are the shapes and options that package bench times, with fewer tokens.
func TestBenchmarkedShapes(t *testing.T) {
	for _, s := range synth.Shapes {
		t.Run(s.Name, func(t *testing.T) {
			for _, s.Gate = range tokenAndKey {
				// Enough heads for two tasks and for a group that spans them.
				shrink := max(s.H/unlessShort(8, 2), 1)
				small := s.Spec
				small.T, small.H, small.Hq, small.Hk = unlessShort(100, 35), s.H/shrink, (s.Hq+shrink-1)/shrink, (s.Hk+shrink-1)/shrink
				in, grad := small.Make()
				want := expect(t, in, grad)
				testkit.EachSet(t, func(t *testing.T, set simd.Set) {
					requireAgrees(t, want, run(t, in, grad, rule.Options{Workers: 1, Kernels: set}), s.Gate)
				})
			}
		})
	}
}
