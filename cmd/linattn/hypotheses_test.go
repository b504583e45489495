package main

// The tests in this file plant faults that check can recompute, and require it to name each.

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// A plantedFault spoils a right dump, so that check must name a cause.
type plantedFault struct {
	cause string
	suits func(*sample) bool // nil if any sample can have it
	plant func(*testing.T, *sample)
}

func (f plantedFault) canBeIn(s *sample) bool { return f.suits == nil || f.suits(s) }

func inKernel(f fault) func(*testing.T, *sample) {
	return func(t *testing.T, s *sample) { s.kernel(t, f) }
}

func has(id rule.ID) func(*sample) bool {
	return func(s *sample) bool { return s.input(id) != nil }
}

func hasSquareState(s *sample) bool {
	state := s.input(rule.State)
	return state != nil && state.Dim(2) == state.Dim(3)
}

func isFloat32(s *sample) bool { return s.typeOf("q") == safetensors.F32 }

// secondSequence is where the second sequence of the samples in TestRecomputedCauses starts.
const secondSequence = 37

var recomputedFaults = []plantedFault{
	{
		cause: "try -v-first",
		suits: hasSquareState,
		plant: func(_ *testing.T, s *sample) { s.putValuesFirst() },
	},
	{
		cause: "it is transposed",
		suits: hasSquareState,
		plant: func(_ *testing.T, s *sample) { s.tensors["final_state"] = transposed(s.tensors["final_state"]) },
	},
	{
		cause: "ignores the initial state",
		suits: has(rule.State),
		plant: inKernel(func(c *call) { clear(c.State.Data()) }),
	},
	{
		cause: "takes the gates in base 2",
		suits: has(rule.G),
		plant: inKernel(func(c *call) { apply(c.G, times(math.Ln2)) }),
	},
	{
		cause: "try -scale 1.\n",
		plant: inKernel(func(c *call) { c.Scale = 1 }),
	},
	{
		cause: "factor of 4, which no scale",
		plant: func(_ *testing.T, s *sample) { apply(s.tensors["dq"], times(4)) },
	},
	{
		cause: "try -norm-eps 1e-6",
		plant: func(t *testing.T, s *sample) {
			apply(s.tensors["k"], times(0.5))
			s.compute(t, func(c *call) { c.NormEpsilon = 1e-6 })
		},
	},
	{
		cause: "running sum. Save",
		suits: has(rule.G),
		plant: func(_ *testing.T, s *sample) { s.sumGates(secondSequence) },
	},
	{
		cause: "running sum across the sequences. Save",
		suits: has(rule.G),
		plant: func(_ *testing.T, s *sample) { s.sumGates() },
	},
	{
		cause: "running sum within chunks of 64, in base 2",
		suits: has(rule.G),
		plant: func(_ *testing.T, s *sample) {
			s.sumGates(secondSequence, secondSequence+64)
			apply(s.input(rule.G), times(1/math.Ln2))
		},
	},
	{
		cause: "halves beta",
		suits: has(rule.Beta),
		plant: inKernel(func(c *call) { apply(c.Beta, times(0.5)) }),
	},
	{
		cause: "doubles beta",
		suits: has(rule.Beta),
		plant: func(_ *testing.T, s *sample) { apply(s.input(rule.Beta), times(0.5)) },
	},
	{
		cause: "ignores beta",
		suits: has(rule.Beta),
		plant: inKernel(func(c *call) { apply(c.Beta, constant(1)) }),
	},
	{
		cause: "applies a sigmoid to beta",
		suits: has(rule.Beta),
		plant: inKernel(func(c *call) { apply(c.Beta, sigmoid) }),
	},
	{
		cause: "rounds beta to bfloat16",
		suits: func(s *sample) bool { return has(rule.Beta)(s) && isFloat32(s) },
		plant: inKernel(func(c *call) { apply(c.Beta, toBFloat16) }),
	},
	{
		cause: "rounds the gates to bfloat16",
		suits: func(s *sample) bool { return has(rule.G)(s) && isFloat32(s) },
		plant: inKernel(func(c *call) { apply(c.G, toBFloat16) }),
	},
	{
		cause: "rounds v to bfloat16",
		suits: isFloat32,
		plant: inKernel(func(c *call) { apply(c.V, toBFloat16) }),
	},
	{cause: "tiled", plant: tileGroups},
	{
		cause: "not updated by the last partial chunk of 32",
		suits: has(rule.State),
		plant: skipPartialChunks,
	},
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func toBFloat16(x float64) float64 { return float64(tensor.NewBFloat16(float32(x)).Float32()) }

// pickHeads returns the listed heads of x.
func pickHeads(x *wide, heads ...int) *wide {
	picked := tensor.New[float64](1, x.Dim(1), len(heads), x.Dim(3))
	for token := range x.Dim(1) {
		for i, head := range heads {
			copy(vectorAt(picked, token, i), vectorAt(x, token, head))
		}
	}
	return picked
}

// tileGroups runs a kernel whose four states read two shared heads as 0, 1, 0, 1.
func tileGroups(t *testing.T, s *sample) {
	var shared []rule.ID
	for id := range rule.Vectors {
		if x := s.input(id); x != nil && x.Dim(2) == 2 {
			shared = append(shared, id)
		}
	}
	s.kernel(t, func(c *call) {
		for _, id := range shared {
			*c.Vector(id) = pickHeads(*c.Vector(id), 0, 1, 0, 1)
		}
	})
	for _, id := range shared {
		sum := pickHeads(s.gradient(id), 0, 1)
		floats.Add(sum.Data(), pickHeads(s.gradient(id), 2, 3).Data())
		s.tensors["d"+s.Rule.DumpName(id)] = sum
	}
}

// skipPartialChunks makes the final states those after each sequence's last whole chunk of 32. It
// finds them by clearing every input of the later tokens, which then leave the state as it is.
func skipPartialChunks(t *testing.T, s *sample) {
	short := s.clone()
	for id, d := range s.Rule.All() {
		if id < rule.Inputs && d.HasTokens() {
			clear(short.tokens(d.DumpName, 32, secondSequence))
			clear(short.tokens(d.DumpName, secondSequence+96, s.T))
		}
	}
	short.kernel(t, noFault)
	s.tensors["final_state"] = short.tensors["final_state"]
}

func TestRecomputedCauses(t *testing.T) {
	types := []safetensors.Type{safetensors.BF16, safetensors.F32}
	for i, op := range rules.All {
		// The rules take turns with the types, since the two have most of their code in common.
		dtype := types[i%len(types)]
		if testing.Short() && op != rules.Delta {
			continue
		}
		right := inputs(synth.Spec{
			Rule: op, T: 140, Hq: 2, Hk: 2, H: 4, K: 6, V: 6, M: 5,
			Gate: synth.Key, State: true, Offsets: []int{0, secondSequence, 140},
		})
		right.store(dtype)
		right.kernel(t, noFault)
		for _, f := range recomputedFaults {
			if !f.canBeIn(right) {
				continue
			}
			t.Run(fmt.Sprint(op, "/", dtype, "/", f.cause), func(t *testing.T) {
				s := right.clone()
				f.plant(t, s)
				requireCause(t, s, f.cause)
			})
		}
	}
}

func TestTiledReaders(t *testing.T) {
	for _, op := range []*rule.Rule{rules.GLA, rules.Softmax} {
		s := inputs(synth.Spec{Rule: op, T: 40, Hq: 4, H: 2, K: 8, V: 8})
		s.compute(t, func(c *call) { c.Q = pickHeads(c.Q, 0, 2, 1, 3) })
		s.tensors["o"] = pickHeads(s.tensors["o"], 0, 2, 1, 3)
		s.dropGradients()
		requireCause(t, s, "tiled")
	}
}

// Inside a softmax the scale is not a factor on the output, so it has to be guessed.
func TestScaleInsideASoftmax(t *testing.T) {
	s := inputs(synth.Spec{Rule: rules.Softmax, T: 40, H: 2, K: 8, V: 4})
	for advice, scale := range map[string]float64{"-scale 1.\n": 1, "-scale 0.125.": 1.0 / 8, "-scale 0.5.": 0.5} {
		s.compute(t, func(c *call) { c.Scale = scale })
		requireCause(t, s, advice)
	}
}

func TestRunningSumThatRoundsUpwards(t *testing.T) {
	s := inputs(synth.Spec{T: 40, H: 1, K: 8, V: 8, Gate: synth.Token})
	gates := s.input(rule.G).Data()
	gates[30] = 0
	s.compute(t, noFault)
	s.sumGates()
	gates[30] = float64(math.Nextafter32(float32(gates[30]), 0))
	requireCause(t, s, "running sum")
}

func TestHeadFirst(t *testing.T) {
	spec := synth.Spec{T: 40, H: 3, K: 8, V: 6, Gate: synth.Token}
	s := sound(t, spec)
	s.putHeadsFirst()
	require.Contains(t, s.check(t, statusUnusable), "Likely cause: the tensors are [B,H,T,·]: try -head-first\n")
	s.drop("final_state") // whose shape gave the layout away
	requireCause(t, s, "try -head-first")

	s = sound(t, spec)
	s.drop("final_state")
	requireCause(t, s, "leave out -head-first", "-head-first")
}

func TestIllegalGates(t *testing.T) {
	forms := map[string]func(float64) float64{
		"positive slopes": times(-1),
		"exp(g)":          math.Exp,
		noCause:           times(-0.5),
	}
	for name, gate := range map[string]synth.Gate{"g_gamma": synth.Gamma, "g": synth.Key} {
		for cause, form := range forms {
			s := sound(t, synth.Spec{T: 40, H: 3, K: 8, V: 6, Gate: gate})
			apply(s.tensors[name], form)
			causes := causesIn(s.check(t, statusUnusable))
			require.Equal(t, cause == noCause, len(causes) == 0)
			require.True(t, allContain(causes, cause), causes)
		}
	}
}

func TestDiagonals(t *testing.T) {
	for _, c := range []struct {
		cause     string
		sees      func(query, key int) bool
		mostGates float64 // is where the sum of the gates between two tokens is clamped
	}{
		{cause: "diagonal is missing", sees: func(i, j int) bool { return j < i }},
		{cause: "leaks one diagonal", sees: func(i, j int) bool { return j <= i+1 }},
		{cause: "leaks one diagonal", sees: func(i, j int) bool { return j <= i || j%64 != 0 }, mostGates: 100},
		{cause: noCause, sees: func(i, j int) bool { return j < i-1 }},
	} {
		s := sound(t, synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token, Regime: random.Uniform(-1, 0)})
		s.tensors["o"] = s.maskedOutput(func(i, j int, gates float64) float64 {
			if !c.sees(i, j) {
				return 0
			}
			return math.Exp(min(gates, c.mostGates))
		})
		requireCause(t, s, c.cause)
	}
}

func TestZeroedState(t *testing.T) {
	for _, op := range rules.All {
		if !dump.HoldsStates(op) {
			continue
		}
		right := sound(t, synth.Spec{Rule: op, T: 90, H: 2, K: 6, V: 5, Gate: synth.Token, State: true})
		s := right.clone()
		s.shards(t, 64) // which is also where the last partial chunk starts
		requireCause(t, s, "the state is zeroed before token 64")

		s = right.clone()
		s.shards(t, 25, 50, 75)
		requireCause(t, s, "the state is zeroed every 25 tokens")
	}
}

func TestStateZeroedOnlyInTheBackwardPass(t *testing.T) {
	s := sound(t, synth.Spec{Rule: rules.Delta, T: 90, H: 2, K: 6, V: 5, Gate: synth.Token, State: true})
	s.shards(t, 41)
	s.drop("o", "final_state", "dq")
	requireCause(t, s, "the state is zeroed before token 41")
}

func TestTriangularSystems(t *testing.T) {
	series := func(power int) func(*chunk, *node) *node {
		return func(c *chunk, a *node) *node {
			inverse := identity(c.len())
			for range power {
				inverse = c.sub(identity(c.len()), c.dot(a, inverse))
			}
			return inverse
		}
	}
	kernels := map[string]chunkedKernel{
		"has the wrong sign": {invert: func(c *chunk, a *node) *node { return c.invert(c.scale(-1, a)) }},
		"lacks the decay": {system: func(c *chunk, left, right *node) *node {
			return c.mul(c.dot(left, c.transpose(right)), c.before)
		}},
		"has a truncated inverse: the series I - A + A² - … stops at power 1.": {invert: series(1)},
		"has a truncated inverse: the series I - A + A² - … stops at power 3.": {invert: series(3)},
		"has a truncated inverse: only its diagonal blocks of 16": {invert: func(c *chunk, a *node) *node {
			return c.invert(c.mul(a, indicator(c.len(), c.len(), func(i, j int) bool { return i/16 == j/16 })))
		}},
	}
	gates := map[safetensors.Type]synth.Gate{safetensors.F32: synth.Key, safetensors.BF16: synth.Token}
	for fault, k := range kernels {
		for dtype, gate := range gates {
			s := inputs(synth.Spec{Rule: rules.Delta, T: 75, H: 2, K: 12, V: 8, Gate: gate, State: true})
			apply(s.input(rule.Beta), times(0.5))
			s.store(dtype)
			k.size = 32
			k.round = roundTo(significantBits[dtype])
			k.run(s)
			requireCause(t, s, "the triangular system of each chunk of 32 "+fault, "-chunk", "32")
			if dtype == safetensors.F32 {
				requireCause(t, s, fault)
				requireCause(t, s, noCause, "-chunk", "48")
			}
		}
	}
}

func TestEpsilonOutsideTheRoot(t *testing.T) {
	s := inputs(synth.Spec{Rule: rules.Delta, T: 40, H: 2, K: 8, V: 8, Gate: synth.Token, Norm: true})
	apply(s.input(rule.Q), times(0.01))
	apply(s.input(rule.K), times(0.01))
	for cause, divisor := range map[string]func(length float64) float64{
		"ε outside the root":  func(length float64) float64 { return length + 1e-6 },
		"try -norm-eps 1e-12": func(length float64) float64 { return max(length, 1e-12) },
	} {
		s.compute(t, normaliseWith(divisor))
		s.drop("dq", "dk")
		requireCause(t, s, cause, "-norm-eps", "1e-6")
	}
}
