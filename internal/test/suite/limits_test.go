package suite

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
)

// These are the limits that docs/numerics.md gives, each held to the figure there.

// errorsOf measures some results, without holding them to the promise.
func errorsOf(t *testing.T, want verify.Expected, got verify.Results) worstErrors {
	worst := worstErrors{}
	for name, result := range got {
		worst[name] = compare(t, want, name, result).Max()
	}
	t.Log(worst)
	return worst
}

func forwardError(c call) float64 {
	return errorsOf(c.t, c.expectOutputs(), c.named(c.forward())).largest()
}

func decodingError(c call) float64 {
	return errorsOf(c.t, c.expectOutputs(), c.named(c.decode(0))).largest()
}

func TestLimitOfConstantInputs(t *testing.T) {
	x := filled(0.1, 1, 8192, 1, 16)
	c := call{t: t, in: inputs{Rule: rules.GLA, Q: x, K: x, V: x}}
	require.Less(t, forwardError(c), 1e-5)
	require.Less(t, forwardError(c.withChunk(1)), 1e-4)
	require.Less(t, decodingError(c), 1e-4)
}

const undecayedLength = 8192

// hasUndecayedSlots reports whether a call is GSA on a long sequence, with one gate of 0 for each token.
func hasUndecayedSlots(c call) bool {
	if c.in.Rule != rules.GSA || c.length() < undecayedLength {
		return false
	}
	return c.in.G.Rank() == 3 && slices.Min(c.in.G.Data()) == 0
}

// With a chunk of 1 and no decay, the slots are rounded at each of thousands of tokens. The gradient
// at a gate for the whole token then has about four times their error.
func TestLimitOfUndecayedSlots(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	spec := synth.Spec{Rule: rules.GSA, T: undecayedLength, H: 1, K: 24, V: 24, State: true, Seed: 1}
	spec.Gate = synth.Token
	spec.Regime = random.Constant(0)
	c := draw(t, spec).withChunk(1)
	worst := errorsOf(t, c.expect(), c.run())
	require.Less(t, worst[verify.DG], 1.5e-5)
	delete(worst, verify.DG)
	require.Less(t, worst.largest(), 1e-5)
}

func TestLimitOfDecodingWithNoWrites(t *testing.T) {
	const steps, errorPerStep = 8192, 6e-8
	gates := []float64{-1e-6, -1e-8, -1e-7, -1e-5, -1e-4, -1e-3}
	for _, g := range gates[:size{short: 1, usual: 3, long: len(gates)}.chosen()] {
		spec := synth.Spec{Rule: rules.GLA, T: steps, H: 1, K: 16, V: 16, Gate: synth.Token, State: true}
		spec.Regime = random.Constant(g)
		c := draw(t, spec)
		fill(c.in.K, 0)
		require.Less(t, decodingError(c), steps*errorPerStep, "g = %v", g)

		// Equal elements all round the same way.
		fill(c.in.State, 1)
		require.Less(t, decodingError(c), steps*errorPerStep, "g = %v", g)
	}
}

func TestLimitOfReflections(t *testing.T) {
	for _, noise := range []float32{0.01, 0} {
		c := draw(t, synth.Spec{Rule: rules.Delta, T: 2048, H: 1, K: 32, V: 32, State: true})
		alignDelta(&c.in, noise, random.Constant(2))
		for _, c := range c.onEachSet() {
			require.Less(t, forwardError(c), 4e-5, "%v", c)
		}
	}
}

// With equal keys, no initial state and β near 1, the whole state lies along the key, and each
// token erases nearly all of it. The gradient at a token's gate is the little that is left, and the
// kernels find it as a difference of far larger terms.
func TestLimitOfEqualKeysUnderAGate(t *testing.T) {
	for seed := range uint64(size{short: 1, usual: 4}.chosen()) {
		spec := synth.Spec{Rule: rules.Delta, T: 1024, H: 1, K: 32, V: 32, Gate: synth.Token, Seed: seed}
		spec.Regime = random.Constant(-0.01)
		c := draw(t, spec)
		alignDelta(&c.in, 0, random.Constant(0.99))
		want := c.expect()
		for _, c := range c.onEachSet() {
			worst := errorsOf(t, want, c.run())
			require.Less(t, worst[verify.DG], 2e-3, "%v", c)
			delete(worst, verify.DG)
			require.Less(t, worst.largest(), 1e-5, "%v", c)
		}
	}
}

// The product of any two of q, k and v must lie in float32's range, and then their sizes do not matter.
func TestRangeOfInputs(t *testing.T) {
	const large, small = 1e15, 1e-15
	for _, sizes := range []struct{ q, k, v float32 }{
		{large, large, small},
		{small, large, large},
		{small, small, large},
		{large, small, small},
	} {
		c := draw(t, synth.Spec{Rule: rules.GLA, T: 100, H: 1, K: 16, V: 16, Gate: synth.Key})
		scale(c.in.Q, sizes.q)
		scale(c.in.K, sizes.k)
		scale(c.in.V, sizes.v)
		require.Less(t, forwardError(c), 1e-5, "%+v", sizes)
	}
}

// dv reads the gradient at the state along the keys. When they all point one way and
// nothing decays, that is a hundredth of what lies across them, and the sum cancels.
func TestLimitOfReadingAlongOneDirection(t *testing.T) {
	length := size{short: 200, usual: 2048}.chosen()
	c := draw(t, synth.Spec{Rule: rules.Delta, T: length, H: 1, K: 128, V: 32, State: true, Norm: true})
	alignDelta(&c.in, 0.001, random.Uniform(0, 2))
	require.Less(t, errorsOf(t, c.expect(), c.run()).largest(), 2e-5)

	// Most of what lies across the keys comes from the gradient at the final state.
	c.grad.State = nil
	require.Less(t, errorsOf(t, c.expect(), c.run()).largest(), 1e-5)
}
