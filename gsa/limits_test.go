package gsa_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// These are the limits that the package's documentation gives, each held to the figure there.

// The drawn scores have a deviation of about 1, so the scale below is their deviation.
func TestErrorGrowsWithTheScores(t *testing.T) {
	const width = 64
	in, grad := synth.Spec{Rule: rules.GSA, T: 300, H: 2, K: width, V: 32, M: 32, Gate: synth.Key}.Make()
	for deviation, limit := range map[float64]float64{20: 1e-5, 200: 1e-4} {
		in.Scale = deviation / math.Sqrt(width)
		worst := worstError(t, in, grad)
		t.Logf("scores of deviation %v: %.1e", deviation, worst)
		require.LessOrEqual(t, worst, limit)
	}
}

// requireOnlyTinyResultsAreOff holds every result to the promise, except for some that are named.
// Those nearly vanish, so their errors are measured against the size of dv instead.
func requireOnlyTinyResultsAreOff(
	t *testing.T, in rules.Args, grad outputGradients, limit float64, tiny ...rule.ID,
) {
	want, got := runBoth(t, in, grad)
	usualSize := floats.Norm(want[verify.Name(in.Rule, rule.V)].Data(), 2)
	for _, id := range tiny {
		name := verify.Name(in.Rule, id)
		distance := floats.Distance(tensor.Convert[float64](got[name]).Data(), want[name].Data(), 2)
		t.Logf("%s: %.1e of itself, %.1e of dv", name, errorIn(t, want, got, name), distance/usualSize)
		require.Less(t, distance/usualSize, limit, name)
		delete(got, name)
	}
	for name := range got {
		require.LessOrEqual(t, errorIn(t, want, got, name), 1e-5, name)
	}
}

// Under strong gates, every slot that is a weighted mean holds little but the latest token.
func TestLimitOfSlotsThatNearlyCoincide(t *testing.T) {
	withGatesBelow := func(gate float64) (rules.Args, outputGradients) {
		spec := synth.Spec{Rule: rules.GSA, T: 100, H: 1, K: 32, V: 32, M: 16, Gate: synth.Key}
		spec.Regime = random.Uniform(gate-4, gate)
		in, grad := spec.Make()
		for i, g := range in.G.Data() {
			in.Own[0].Data()[i] = float32(-math.Expm1(float64(g)))
		}
		return in, grad
	}
	in, grad := withGatesBelow(-4)
	require.LessOrEqual(t, worstError(t, in, grad), 1e-5)
	for _, gate := range []float64{-8, -16} {
		in, grad := withGatesBelow(gate)
		requireOnlyTinyResultsAreOff(t, in, grad, 1e-10, rule.Q, rule.K)
	}
}

// Where logits lie far apart, one token has all of a slot, and moving a logit changes next to nothing.
func TestLimitOfLogitsFarApart(t *testing.T) {
	for _, deviation := range []float32{300, 1000} {
		in, grad := synth.Spec{Rule: rules.ABC, T: 100, H: 1, K: 32, V: 32, M: 16}.Make()
		for i := range in.Own[0].Data() {
			in.Own[0].Data()[i] *= deviation
		}
		requireOnlyTinyResultsAreOff(t, in, grad, 1e-6, rule.Own)
	}
}
