package main

// The tests in this file plant faults that check can only recognise, and others that look like them.

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

// A spoiler changes one result of a right dump.
type spoiler func(s *sample, result string)

func noiseAt(lo, hi int) spoiler {
	return func(s *sample, result string) { addNoise(s.tokens(result, lo, hi)) }
}

func zerosAt(lo, hi int) spoiler {
	return func(s *sample, result string) { clear(s.tokens(result, lo, hi)) }
}

func nansAt(lo, hi int, heads ...int) spoiler {
	return func(s *sample, result string) {
		for token := lo; token < hi; token++ {
			for _, head := range heads {
				floats.AddConst(math.NaN(), vectorAt(s.tensors[result], token, head))
			}
		}
	}
}

func nanInOneKey(s *sample, result string) { s.tensors[result].Set(math.NaN(), 0, 0, 3, 0) }

// decayThroughPadding decays a final state over 30 more tokens.
func decayThroughPadding(s *sample, result string) {
	for head, gamma := range s.input(rule.Gamma).Data() {
		floats.Scale(math.Exp(30*gamma), s.tokens(result, head, head+1))
	}
}

// A patternCase is a way to spoil some results, and the cause that must be named for it.
type patternCase struct {
	results string // with spaces between
	spoil   spoiler
	chunk   int // for -chunk
	cause   string
}

func runPatternCases(t *testing.T, spec synth.Spec, cases map[string]patternCase) {
	right := sound(t, spec)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s, spoiled := right.clone(), strings.Fields(c.results)
			for _, result := range spoiled {
				c.spoil(s, result)
			}
			named := false
			for name, result := range s.report(t, statusWrong, "-chunk", fmt.Sprint(c.chunk)) {
				require.Equal(t, slices.Contains(spoiled, name), !result.OK, name)
				if result.Cause != "" {
					named = true
					require.Contains(t, result.Cause, c.cause)
				}
			}
			require.Equal(t, c.cause != noCause, named)
		})
	}
}

// The first Lightning head's gates pass the range of exp after 126 tokens.
func TestOverflow(t *testing.T) {
	runPatternCases(t, synth.Spec{T: 130, H: 16, K: 4, V: 4, Gate: synth.Gamma}, map[string]patternCase{
		"a whole chunk": {
			results: "dq",
			spoil:   nansAt(0, 128, 0),
			cause:   "overflow in head 0: the gates sum to -90.51 within a chunk of 128",
		},
		"behind a mask":        {results: "o", spoil: nansAt(125, 128, 0), cause: "overflow in head 0"},
		"too early":            {results: "o", spoil: nansAt(50, 130, 0)},
		"at another chunk":     {results: "dq", spoil: nansAt(0, 128, 0), chunk: 64},
		"in a shallow head":    {results: "dq", spoil: nansAt(0, 128, 7)},
		"in one head too many": {results: "dq", spoil: nansAt(0, 128, 0, 1), chunk: 128},
		"decay in the padding": {
			results: "final_state",
			spoil:   decayThroughPadding,
			cause:   "padding of the last partial chunk of 32",
		},
	})
	steepKeys := synth.Spec{T: 150, H: 1, K: 8, V: 8, Gate: synth.Key, Regime: random.Uniform(-1.4, -0.2)}
	runPatternCases(t, steepKeys, map[string]patternCase{
		"in one key": {results: "final_state", spoil: nanInOneKey},
	})

	resets := synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token, Regime: random.Constant(math.Inf(-1))}
	runPatternCases(t, resets, map[string]patternCase{
		"resets": {results: "o", spoil: nansAt(0, 150, 0, 1), cause: "gates of -Inf in heads 0, 1"},
	})
}

func TestBoundaries(t *testing.T) {
	const carried = "chunk boundary (a multiple of 64)"
	spec := synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token}
	runPatternCases(t, spec, map[string]patternCase{
		"every chunk boundary":    {results: "o", spoil: noiseAt(64, 150), cause: carried},
		"the same, backwards":     {results: "dk dv", spoil: noiseAt(0, 128), chunk: 64, cause: carried},
		"backwards in dk alone":   {results: "dk", spoil: noiseAt(0, 128), chunk: 64},
		"forwards in dg alone":    {results: "dg", spoil: noiseAt(64, 150), chunk: 64},
		"backwards in dg alone":   {results: "dg", spoil: noiseAt(0, 128), chunk: 64},
		"only one boundary":       {results: "o", spoil: noiseAt(16, 48)},
		"one token at a boundary": {results: "o", spoil: noiseAt(128, 129)},
		"from inside a chunk":     {results: "o", spoil: noiseAt(70, 150), chunk: 64},
		"the partial chunk":       {results: "dv", spoil: noiseAt(128, 150), cause: "last partial chunk"},
		"the last token":          {results: "o", spoil: noiseAt(149, 150), chunk: 64},
		"the final state":         {results: "final_state", spoil: noiseAt(0, 2), chunk: 64},
		"everywhere":              {results: "o", spoil: noiseAt(0, 150)},
		"never written":           {results: "dk", spoil: zerosAt(0, 150), cause: "every element is 0"},
		"partly written":          {results: "dg", spoil: zerosAt(16, 48), cause: "wrong part is all 0"},
	})

	spec.Offsets = []int{0, 37, 150}
	runPatternCases(t, spec, map[string]patternCase{
		"into a sequence":   {results: "o", spoil: noiseAt(37, 60), cause: "all but the first sequence"},
		"out of a sequence": {results: "dk dv", spoil: noiseAt(20, 37), cause: "all but the last sequence"},
		"in every sequence": {results: "dk", spoil: noiseAt(0, 150)},
	})

	step := synth.Spec{B: 3, T: 1, H: 2, K: 8, V: 8, Gate: synth.Token}
	runPatternCases(t, step, map[string]patternCase{"one slot": {results: "final_state", spoil: noiseAt(0, 2)}})
}

func TestCancellation(t *testing.T) {
	for _, dtype := range []safetensors.Type{safetensors.F32, safetensors.BF16} {
		s := inputs(synth.Spec{T: 100, H: 2, K: 16, V: 16, Gate: synth.Key, Regime: random.Uniform(-12, -8)})
		s.store(dtype)
		s.compute(t, noFault)

		halved := s.clone()
		floats.Scale(0.5, halved.tokens("dg", 20, 70))
		requireCause(t, halved, noCause)

		s.sumGateGradient(significantBits[dtype])
		requireCause(t, s, "cancellation")
	}
}

func TestMissingBeta(t *testing.T) {
	const hint = "the file has no beta"
	for _, dtype := range []safetensors.Type{safetensors.F32, safetensors.BF16} {
		for _, gate := range []synth.Gate{synth.None, synth.Token, synth.Key} {
			spec := synth.Spec{Rule: rules.Delta, T: 40, Hq: 2, Hk: 2, H: 4, K: 8, V: 8, Gate: gate}
			spec.State = gate == synth.Token
			spec.Norm = gate == synth.Key
			s := inputs(spec)
			s.store(dtype)
			s.kernel(t, noFault)
			s.drop("beta", "dbeta")
			requireCause(t, s, hint)
			requireCause(t, s, hint, "-rule", "delta")
		}
	}

	// A kernel that only weights its values is not the delta rule.
	s := inputs(synth.Spec{T: 40, H: 2, K: 8, V: 8, State: true})
	s.compute(t, func(c *call) {
		for token := range s.T {
			floats.Scale(1/float64(2+token%3), c.V.Slice(1, token, token+1).Data())
		}
	})
	s.dropGradients()
	requireCause(t, s, noCause)
}

// A state that starts as zeros hides a fault in its decay for two chunks. If only a partial chunk
// follows them, the error lies just where a fault in that chunk would put it.
func TestCarriedStateIsNotCalledAPartialChunk(t *testing.T) {
	const either = "either that chunk is wrong, or the state is carried wrongly into it"
	s := inputs(synth.Spec{Rule: rules.Delta, T: 85, H: 2, K: 16, V: 16, Gate: synth.Token})
	k := float32Kernel(32)
	k.carriedGates = withoutLastGate
	k.run(s)
	s.dropGradients()
	requireCause(t, s, either)
	requireCause(t, s, either, "-chunk", "32")

	runPatternCases(t, synth.Spec{T: 110, H: 2, K: 8, V: 8, Gate: synth.Token}, map[string]patternCase{
		"after three chunks": {results: "o", spoil: noiseAt(96, 110), chunk: 32, cause: "whole chunks are right"},
		"after one chunk":    {results: "o", spoil: noiseAt(64, 110), chunk: 64, cause: either},
	})
}

// A kernel may leave the decay of the carried state out of dg. That term can be faint in every whole
// chunk, whose gates add up to more, and so show only in the partial one.
func TestGateGradientAloneIsNotCalledAPartialChunk(t *testing.T) {
	runPatternCases(t, synth.Spec{T: 110, H: 2, K: 8, V: 8, Gate: synth.Token}, map[string]patternCase{
		"alone":   {results: "dg", spoil: noiseAt(96, 110), chunk: 32},
		"with dk": {results: "dg dk", spoil: noiseAt(96, 110), chunk: 32, cause: "last partial chunk"},
	})
}

// One overflow, as in a float16 product, fills its whole chunk with NaNs and then all that follow.
// Those start at a boundary, though nothing is wrong with the boundary.
func TestNaNsAreNotCalledABoundary(t *testing.T) {
	spec := synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token}
	runPatternCases(t, spec, map[string]patternCase{
		"from the second chunk": {results: "o", spoil: nansAt(64, 150, 1), chunk: 64},
	})
	spec.Offsets = []int{0, 37, 150}
	runPatternCases(t, spec, map[string]patternCase{
		"in the second sequence": {results: "o", spoil: nansAt(37, 150, 1), chunk: 64},
	})
}
