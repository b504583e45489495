package main

// The tests in this file are about what counts as right.

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

func TestToleranceSuitsTheTypes(t *testing.T) {
	s := sound(t, everything)
	s.store(safetensors.F64)
	s.types["o"] = safetensors.BF16
	s.types["dq"] = safetensors.F16
	s.types["dk"] = safetensors.F32
	results := s.report(t, statusRight)
	for name, want := range map[string]float64{"o": 2e-2, "dq": 4e-3, "dk": 5e-5, "dv": 1e-10} {
		require.Equal(t, want, results[name].Tolerance, name)
	}
	require.False(t, s.report(t, statusWrong, "-tol", "1e-3")["o"].OK)

	s.types["k"] = safetensors.BF16
	require.Equal(t, 2e-2, s.report(t, statusRight)["dv"].Tolerance)
}

func TestOneTokenOfMany(t *testing.T) {
	s := inputs(synth.Spec{T: 8192, H: 1, K: 8, V: 8, Gate: synth.Token})
	s.store(safetensors.BF16)
	s.kernel(t, noFault)
	s.dropGradients()
	clear(s.tokens("o", 8191, 8192))
	o := s.report(t, statusWrong)["o"]
	require.Less(t, *o.Error, o.Tolerance, "the head alone would pass")
	require.Greater(t, *o.RowError, 0.2)
	require.Equal(t, new(8191), o.WorstToken)
}

// Of many heads that rest on one token each, some cancel by chance.
func TestChanceIsNotAFault(t *testing.T) {
	for _, op := range impliedRules {
		for _, dtype := range []safetensors.Type{safetensors.F32, safetensors.BF16} {
			for _, spec := range []synth.Spec{{T: 1}, {T: 1, State: true}, {T: 9}, {T: 9, State: true}} {
				s := inputs(synth.Spec{
					Rule: op, T: spec.T, H: 64, K: 8, V: 8,
					Gate: synth.Token, Regime: random.Uniform(-6, -2), State: spec.State,
				})
				last := s.T - 1
				clear(s.tokens("do", 0, last))
				s.store(dtype)
				s.kernel(t, noFault)
				s.check(t, statusRight)

				floats.Scale(1.2, s.tokens("dq", last, s.T))
				require.False(t, s.report(t, statusWrong)["dq"].OK)
			}
		}
	}
}

func TestFloat16Underflows(t *testing.T) {
	s := inputs(synth.Spec{T: 8, H: 2, K: 8, V: 8, Gate: synth.Token, Regime: random.Constant(-25), State: true})
	s.store(safetensors.F16)
	s.kernel(t, noFault)
	clear(s.tensors["dinitial_state"].Data())
	s.check(t, statusRight)
}

func TestGateGradientThatIsZeroButForRounding(t *testing.T) {
	s := inputs(synth.Spec{T: 1, H: 8, K: 16, V: 16, Gate: synth.GammaKey})
	s.store(safetensors.BF16)
	s.kernel(t, noFault)
	s.sumGateGradient(significantBits[safetensors.BF16])
	dg, dgamma := s.gradient(rule.G).Data(), s.gradient(rule.Gamma).Data()
	require.Positive(t, slices.Max(dg))
	dgamma[0] = 1e-3
	s.check(t, statusRight)

	dg[0], dgamma[0] = 3, 3
	results := s.report(t, statusWrong)
	require.False(t, results["dg"].OK || results["dg_gamma"].OK)
}

// A softmax over one key is 1 whatever the query, so dq is 0 but for a kernel's rounding.
func TestGradientThatCancelsExactly(t *testing.T) {
	s := sound(t, synth.Spec{Rule: rules.Softmax, T: 1, H: 2, K: 8, V: 8})
	apply(s.gradient(rule.Q), constant(1e-7))
	s.check(t, statusRight)
	apply(s.gradient(rule.Q), constant(1e-3))
	s.check(t, statusWrong)
}
