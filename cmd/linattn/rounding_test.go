package main

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

var seedsFlag = flag.Int("seeds", 0, "seeds for each rounding kernel and rule, such as 500 for a long run")

// seeds returns how many seeds to try for each kernel and rule.
func seeds() int {
	switch {
	case *seedsFlag > 0:
		return *seedsFlag
	case testing.Short():
		return 1
	}
	return 4
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// drawCase returns the inputs of a small dump, and a chunk size for it. The cases include those where
// the delta rule is least stable: keys that are nearly parallel, β near 2, and gates that forget little.
func drawCase(op *rule.Rule, seed int) (s *sample, chunkSize int) {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	width := pick(r, 16, 32)
	s = inputs(synth.Spec{
		Rule:   op,
		T:      70 + r.IntN(130),
		H:      1,
		K:      width,
		V:      width,
		Gate:   pick(r, synth.None, synth.Token, synth.Token, synth.Key),
		Regime: pick(r, random.Uniform(-0.01, 0), synth.Mild, random.Uniform(-0.5, 0)),
		State:  pick(r, false, true),
		Seed:   uint64(seed),
	})
	correlation := pick(r, 0, 0.5, 0.9, 0.97)
	s.correlate(rule.K, correlation)
	switch op {
	case rules.Delta:
		beta := pick(r, random.Uniform(0, 1), random.Uniform(0.9, 1), random.Uniform(0, 2), random.Uniform(1.8, 2))
		apply(s.input(rule.Beta), func(float64) float64 { return beta(r) })
	case rules.DPLR:
		// As in RWKV-7, b is -a times a rate.
		s.correlate(rule.Own, correlation)
		for i, a := range s.input(rule.Own).Data() {
			s.input(rule.Own + 1).Data()[i] = -a * r.Float64()
		}
	}
	return s, pick(r, 32, 64)
}

// correlate leans an input's vectors towards one direction, until the cosine between two of them is
// about so much. It gives them length 1.
func (s *sample) correlate(id rule.ID, cosine float64) {
	x := s.input(id)
	normalise := func(v []float64) { floats.Scale(1/floats.Norm(v, 2), v) }
	common := slices.Clone(vectorAt(x, s.T-1, 0))
	normalise(common)
	for v := range slices.Chunk(x.Data(), x.Dim(3)) {
		normalise(v)
		floats.Scale(math.Sqrt(1-cosine), v)
		floats.AddScaled(v, math.Sqrt(cosine), common)
		normalise(v)
	}
}

func TestSound16BitKernelsPass(t *testing.T) {
	for _, dtype := range []safetensors.Type{safetensors.BF16, safetensors.F16} {
		for _, op := range impliedRules {
			t.Run(fmt.Sprint(dtype, ",", op), func(t *testing.T) { requireNoFalseAlarm(t, op, dtype) })
		}
	}
}

// soundDump returns the dump of a right kernel in a 16-bit type. Every other one has β in that type too.
func soundDump(op *rule.Rule, dtype safetensors.Type, seed int) *sample {
	s, chunkSize := drawCase(op, seed)
	s.store(dtype)
	if op.Has(rule.Beta) && seed%2 == 0 {
		s.storeOne(rule.Beta, dtype)
	}
	chunkedKernel{size: chunkSize, round: roundTo(significantBits[dtype])}.run(s)
	return s
}

// These seeds are among the few that pass only when measured against their terms. That must not hide
// a fault in the same results.
func TestCorrelatedKeysAreNotAFault(t *testing.T) {
	for _, seed := range []int{36, 48, 174, 180} {
		s := soundDump(rules.Delta, safetensors.BF16, seed)
		s.check(t, statusRight)

		spoiled := []string{"dk", "dv", "dbeta"}
		for _, name := range spoiled {
			apply(s.tensors[name], times(1.1))
		}
		results := s.report(t, statusWrong)
		for _, name := range spoiled {
			assert.False(t, results[name].OK, "%s with seed %d", name, seed)
		}
	}
}

func requireNoFalseAlarm(t *testing.T, op *rule.Rule, dtype safetensors.Type) {
	alarms := 0
	for seed := range seeds() {
		s := soundDump(op, dtype, seed)
		if status, text := s.judge(t); status != statusRight {
			alarms++
			t.Errorf("false alarm with seed %d:\n%s", seed, text)
		}
	}
	t.Logf("%d false alarms in %d seeds", alarms, seeds())
}

// A TF32 kernel is wrong at float32's tolerance. It must be told why, and pass if it takes the advice.
func TestTF32IsNamed(t *testing.T) {
	const tf32Bits = 11
	for _, op := range impliedRules {
		t.Run(fmt.Sprint("rounded,", op), func(t *testing.T) { requireTF32(t, op, roundTo(tf32Bits)) })
		t.Run(fmt.Sprint("truncated,", op), func(t *testing.T) { requireTF32(t, op, truncateTo(tf32Bits)) })
	}
}

var advisedTolerance = regexp.MustCompile(`TF32.* pass -tol ([\d.]+\d)`)

func requireTF32(t *testing.T, op *rule.Rule, round func(float64) float64) {
	named, alarms := 0, 0
	for seed := range seeds() {
		s, chunkSize := drawCase(op, seed)
		chunkedKernel{size: chunkSize, round: round}.run(s)
		text := s.check(t, statusWrong)
		assert.True(t, allContain(causesIn(text), "TF32"), "false cause with seed %d:\n%s", seed, text)
		advice := advisedTolerance.FindStringSubmatch(text)
		if advice == nil {
			t.Logf("no advice with seed %d:\n%s", seed, text)
			continue
		}
		named++
		if status, text := s.judge(t, "-tol", advice[1]); status != statusRight {
			alarms++
			t.Errorf("false alarm with seed %d:\n%s", seed, text)
		}
	}
	t.Logf("named in %d, with %d false alarms in %d seeds", named, alarms, seeds())
	// In the least stable cases, truncation leaves more error than could be told from a fault.
	assert.GreaterOrEqual(t, float64(named), 0.9*float64(seeds()))
}

func allContain(texts []string, phrase string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(text, phrase) })
}

// invertBySquaring finds the inverse of I + A as (I - A)(I + A²)(I + A⁴)…. That is exact, but with
// correlated keys the powers grow large and cancel.
func invertBySquaring(c *chunk, a *node) *node {
	inverse := c.sub(identity(c.len()), a)
	for power := 2; power < c.len(); power *= 2 {
		a = c.dot(a, a)
		inverse = c.add(inverse, c.dot(inverse, a))
	}
	return inverse
}

// withoutLastGate leaves out the gate of a chunk's last token.
func withoutLastGate(c *chunk) *node {
	g := c.inputs[rule.G]
	return c.mul(g, indicator(g.rows(), g.cols(), func(i, _ int) bool { return i < c.len()-1 }))
}

// normaliseWith returns the fault of a kernel that has a norm of its own for q and k.
func normaliseWith(divisor func(length float64) float64) fault {
	return func(c *call) {
		c.NormEpsilon = 0
		for _, x := range []*wide{c.Q, c.K} {
			for v := range slices.Chunk(x.Data(), x.Dim(3)) {
				floats.Scale(1/divisor(floats.Norm(v, 2)), v)
			}
		}
	}
}

// wobble makes a number up to a thousandth too small, as a coarse approximation of some function would.
func wobble(x float64) float64 { return x * (1 - 1e-3*math.Abs(math.Sin(1e4*x))) }

// faintFaults leave errors of about the size that TF32 does, in a dump of float32.
var faintFaults = map[string]func(*testing.T, *sample){
	"inverse by squaring": func(_ *testing.T, s *sample) {
		s.correlate(rule.K, 0.7)
		k := float32Kernel(64)
		k.invert = invertBySquaring
		k.run(s)
	},
	"carried state misses a gate": func(_ *testing.T, s *sample) {
		apply(s.input(rule.G), times(0.02))
		k := float32Kernel(32)
		k.carriedGates = withoutLastGate
		k.run(s)
	},
	"coarse sigmoid": inKernel(func(c *call) { apply(c.Beta, wobble) }),
	"coarse exp":     inKernel(func(c *call) { apply(c.G, func(g float64) float64 { return wobble(g - 1e-4) }) }),
	"coarse norm":    inKernel(func(c *call) { apply(c.K, times(0.999)) }),
	"bfloat16 keys":  inKernel(func(c *call) { apply(c.K, truncateTo(8)) }),
	"bfloat16 scaled queries": inKernel(func(c *call) {
		apply(c.Q, func(q float64) float64 { return toBFloat16(0.3*q) / 0.3 })
	}),
	"bfloat16 output": func(t *testing.T, s *sample) {
		s.kernel(t, noFault)
		apply(s.tensors["o"], toBFloat16)
	},
	"bfloat16 products": func(_ *testing.T, s *sample) { chunkedKernel{size: 32, round: toBFloat16}.run(s) },
}

func TestFaintFaultsAreNotCalledTF32(t *testing.T) {
	for name, plant := range faintFaults {
		wrong := 0
		for seed := range seeds() {
			spec := synth.Spec{Rule: rules.Delta, T: 100, H: 1, K: 16, V: 16, Seed: uint64(seed)}
			spec.Gate = []synth.Gate{synth.Token, synth.Key}[seed%2]
			spec.State = seed%4 < 2
			s := inputs(spec)
			apply(s.input(rule.Beta), times(0.5))
			plant(t, s)
			s.dropGradients()
			status, text := s.judge(t)
			assert.NotRegexp(t, "TF32|-tol", text, "%s with seed %d", name, seed)
			if status == statusWrong {
				wrong++
			}
		}
		t.Logf("%-28s called wrong in %d of %d seeds", name, wrong, seeds())
		assert.Positive(t, wrong, name)
	}
}
