package main

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// An input that is saved in bfloat16 gives every result that type's tolerance, which would pass a
// second fault. So the advice must be to keep the type.
func TestAdviceOnARoundedInputHidesNoOtherFault(t *testing.T) {
	s := inputs(synth.Spec{Rule: rules.Delta, T: 40, H: 1, K: 8, V: 8, Gate: synth.Token})
	s.compute(t, func(c *call) { apply(c.Beta, toBFloat16) })
	requireCause(t, s, "save the rounded values, in the same type as now")

	apply(s.input(rule.Beta), toBFloat16)
	s.check(t, statusRight)
	apply(s.tensors["dk"], times(1.01))
	s.check(t, statusWrong)
}

// A faint fault that makes every element a little too small is within the tolerance of a multiple of
// the truth. Another scale would pass it, so only a true multiple may get that advice.
func TestFaintShrinkingIsNotCalledAScale(t *testing.T) {
	spec := synth.Spec{T: 40, H: 1, K: 8, V: 8, Gate: synth.Token}
	uneven := sound(t, spec)
	uneven.dropGradients()
	even := uneven.clone()

	apply(uneven.tensors["o"], func(x float64) float64 { return x * (1 - 8e-5 + 2e-5*math.Sin(1e4*x)) })
	require.NotContains(t, uneven.check(t, statusWrong), "-scale")

	apply(even.tensors["o"], times(1-8e-5))
	requireCause(t, even, "try -scale")
}

// A tolerance that is advised for TF32 must not rise to cover a gradient with a wrong factor.
func TestTF32AdviceDoesNotPassAWrongFactor(t *testing.T) {
	const tf32Bits = 11
	for _, factor := range []float64{1.005, 0.992} {
		s := inputs(synth.Spec{Rule: rules.Delta, T: 100, H: 1, K: 16, V: 16, Gate: synth.Token})
		chunkedKernel{size: 32, round: roundTo(tf32Bits)}.run(s)
		apply(s.tensors["dv"], times(factor))
		_, text := s.judge(t)
		require.Contains(t, text, "TF32")
		if advice := advisedTolerance.FindStringSubmatch(text); advice != nil {
			status, _ := s.judge(t, "-tol", advice[1])
			require.Equal(t, statusWrong, status, "dv times %v passes with the advice:\n%s", factor, text)
		}
	}
}

// With ε outside the root, a much smaller ε under it can be within the tolerance too. The gradients at
// q and k must not get that advice, since it would pass the kernel.
func TestEpsilonOutsideTheRootGetsNoOtherEpsilon(t *testing.T) {
	const length, epsilon = 0.07, 1e-6
	s := inputs(synth.Spec{Rule: rules.Delta, T: 40, H: 1, K: 8, V: 8, Gate: synth.Token, Norm: true})
	s.correlate(rule.Q, 0)
	s.correlate(rule.K, 0)
	apply(s.input(rule.Q), times(length))
	apply(s.input(rule.K), times(length))

	// At this one length, an ε under the root gives the same norm, and the gradients come with it.
	s.compute(t, func(c *call) { c.NormEpsilon = 2 * length * epsilon })
	requireCause(t, s, "ε outside the root", "-norm-eps", "1e-6")
}
