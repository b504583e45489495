package gsa_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// These tests are of what is particular to the two rules. The shared suite has the rest.

type outputGradients = rule.Results[float32, float32]

// runBoth returns the results of both passes, from the oracle and from the operator.
func runBoth(t *testing.T, in rules.Args, grad outputGradients) (want verify.Expected, got verify.Results) {
	want, err := verify.Expect(in, grad)
	require.NoError(t, err)
	out, err := rule.Forward(in, rule.Options{})
	require.NoError(t, err)
	d, err := rule.Backward(in, grad, rule.Options{})
	require.NoError(t, err)
	return want, verify.Collect(out, d)
}

// errorIn returns the error of one result's worst head.
func errorIn(t *testing.T, want verify.Expected, got verify.Results, name string) float64 {
	diff, err := verify.Compare(want, name, got[name])
	require.NoError(t, err)
	return diff.Max()
}

// worstError returns the largest error of any result against the oracle.
func worstError(t *testing.T, in rules.Args, grad outputGradients) float64 {
	want, got := runBoth(t, in, grad)
	worst := 0.0
	for name := range got {
		worst = max(worst, errorIn(t, want, got, name))
	}
	return worst
}

// After ABC's first token all the slots are equal, so it cannot matter which of them a query picks.
// Any rounding error in dq or dk would be an error without bound, relative to their true value of 0.
func TestEqualSlotsGiveNoGradientAtTheScores(t *testing.T) {
	const width = 65
	for _, slots := range []int{3, 17, 100} {
		in, grad := synth.Spec{Rule: rules.ABC, B: 4, T: 1, H: 1, K: width, V: width, M: slots}.Make()
		want, got := runBoth(t, in, grad)
		for _, id := range []rule.ID{rule.Q, rule.K} {
			name := verify.Name(in.Rule, id)
			assert.Zero(t, floats.Norm(want[name].Data(), 1), "the oracle's %s with %d slots", name, slots)
			assert.Zero(t, errorIn(t, want, got, name), "%s with %d slots", name, slots)
		}
	}
}

func TestScoresDoNotOverflow(t *testing.T) {
	for _, length := range []int{1, 2} {
		in := gsa.Inputs[float32]{
			S:     tokens(2, 1, 0.5, 0, 0).Slice(1, 0, length),
			K:     tokens(1, 1e15, 0).Slice(1, 0, length),
			V:     tokens(1, 8, 0).Slice(1, 0, length),
			Q:     tokens(1, 1e15, -1e15).Slice(1, 0, length),
			Scale: 1,
		}
		out, err := gsa.Forward(in, gsa.Options{})
		require.NoError(t, err)
		require.Equal(t, []float32{8, 4}[:length], out.O.Data())
	}
}

func TestLogitsOfAnySize(t *testing.T) {
	normal := func(mean, deviation float64) random.Draw {
		return func(r *rand.Rand) float64 { return mean + deviation*r.NormFloat64() }
	}
	oneOf := func(logits ...float64) random.Draw {
		return func(r *rand.Rand) float64 { return logits[r.IntN(len(logits))] }
	}
	for name, draw := range map[string]random.Draw{
		"far above zero": normal(1e6, 2),
		"far below zero": normal(-1e6, 2),
		"spread out":     normal(0, 30),
		"extremes":       oneOf(-math.MaxFloat32, math.MaxFloat32),
		"masked":         oneOf(math.Inf(-1), -1, 2),
	} {
		t.Run(name, func(t *testing.T) {
			in, grad := synth.Spec{Rule: rules.ABC, T: 200, H: 2, K: 16, V: 20, M: 24, State: true}.Make()
			in.State = nil
			in.Own[0] = random.Fill(rand.New(rand.NewPCG(1, 2)), draw, in.Own[0].Shape()...)
			require.LessOrEqual(t, worstError(t, in, grad), 1e-5)
		})
	}
}

func TestIllegalLogits(t *testing.T) {
	for _, logit := range []float64{math.NaN(), math.Inf(1)} {
		x := tokens(1, 1, 1)
		in := gsa.ABCInputs[float32]{Q: x, K: x, V: x, S: tokens(1, 0, float32(logit)), Offsets: []int{0, 1, 2}}
		_, err := gsa.ABCForward(in, gsa.Options{})
		require.ErrorIs(t, err, gla.ErrGate)
		require.ErrorContains(t, err, fmt.Sprintf("S: illegal gate: got %v at [0 1 0 0]", logit))
		var inSequence *pool.SequenceError
		require.ErrorAs(t, err, &inSequence)
		require.Equal(t, 1, inSequence.Sequence)
	}
}

// Other kernels have read logits past the end of a partial last chunk, and counted them in the final state.
func TestABCStopsAtItsLastToken(t *testing.T) {
	for _, length := range []int{1, 63, 64, 65, 70} {
		// Token i has the value i + 1 and the logit 5, and the next page cannot be read.
		logits, values := testkit.Guarded[float32](t, length, true), make([]float32, length)
		for i := range length {
			logits[i] = 5
			values[i] = float32(i + 1)
		}
		v := tokens(1, values...)
		in := gsa.ABCInputs[float32]{Q: v, K: v, V: v, S: tokens(1, logits...)}
		out, err := gsa.ABCForward(in, gsa.Options{ChunkSize: 64})
		require.NoError(t, err)

		mean := float32(length+1) / 2
		require.InEpsilonSlice(t, []float32{mean, mean, 5, float32(length)}, out.State.Data(), 1e-6)
	}
}

// One float32 could not hold z here, since it would have to tell 10⁷ + log 1 from 10⁷ + log 2.
func TestABCGoesOnFromLargeLogits(t *testing.T) {
	const steps = 100
	state, o := tensor.New[float32](1, 1, 1, 4), tokens(1, 0)
	for i := range steps {
		v := tokens(1, float32(i+1))
		in := gsa.ABCInputs[float32]{Q: v, K: v, V: v, S: tokens(1, 1e7), State: state}
		require.NoError(t, gsa.ABCForwardInto(gsa.Outputs[float32]{O: o, State: state}, in, gsa.Options{}))
		require.InEpsilon(t, float64(i+2)/2, o.Data()[0], 1e-6)
	}
}
