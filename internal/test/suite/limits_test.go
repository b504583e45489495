package suite

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/rule"
)

// These are the limits that docs/numerics.md gives, each held to the figure there.

// worstError returns the largest error in a forward pass's results.
func worstError(t *testing.T, in inputs, got outputs) (worst float64) {
	want := verify.Expected{}
	require.NoError(t, want.AddForward(new(oracle.Meter), oracle.Widen(in)))
	for name, result := range verify.Collect(got, gradients{Rule: in.Rule}) {
		diff, err := verify.Compare(want, name, result)
		require.NoError(t, err)
		worst = max(worst, diff.Max())
	}
	t.Logf("%.1e", worst)
	return worst
}

func TestLimitOfConstantInputs(t *testing.T) {
	x := filled(0.1, 1, 8192, 1, 16)
	in := inputs{Rule: rules.GLA, Q: x, K: x, V: x}
	require.Less(t, worstError(t, in, forward(t, in, rule.Options{})), 1e-5)
	require.Less(t, worstError(t, in, forward(t, in, rule.Options{ChunkSize: 1})), 1e-4)
	require.Less(t, worstError(t, in, decode(t, in, 0)), 1e-4)
}

func TestLimitOfDecodingWithNoWrites(t *testing.T) {
	for _, g := range []float64{-1e-6, -1e-8, -1e-7, -1e-5, -1e-4, -1e-3}[:unlessShort(6, 1)] {
		in, _ := synth.Spec{Rule: rules.GLA, T: 8192, H: 1, K: 16, V: 16, Gate: synth.Token, Regime: random.Constant(g), State: true}.Make()
		in.K = zeros(in.K.Shape()...)
		require.Less(t, worstError(t, in, decode(t, in, 0)), 8192*6e-8, g)
		in.State = filled(1, in.State.Shape()...)
		require.Less(t, worstError(t, in, decode(t, in, 0)), 8192*6e-8, g)
	}
}

func TestLimitOfReflections(t *testing.T) {
	for _, noise := range []float32{0.01, 0} {
		in, _ := synth.Spec{Rule: rules.Delta, T: 2048, H: 1, K: 32, V: 32, State: true}.Make()
		in = withParallelKeys(in, noise, random.Constant(2))
		require.Less(t, worstError(t, in, forward(t, in, rule.Options{})), 2048*2e-7)
	}
}

// The product of any two of q, k and v must lie in float32's range, and then the scales do not matter.
func TestRangeOfInputs(t *testing.T) {
	for _, sizes := range [][3]float32{{1e15, 1e15, 1e-15}, {1e-15, 1e15, 1e15}, {1e-15, 1e-15, 1e15}, {1e15, 1e-15, 1e-15}} {
		in, _ := synth.Spec{Rule: rules.GLA, T: 100, H: 1, K: 16, V: 16, Gate: synth.Key}.Make()
		for i, x := range []*floats{in.Q, in.K, in.V} {
			for n := range x.Data() {
				x.Data()[n] *= sizes[i]
			}
		}
		require.Less(t, worstError(t, in, forward(t, in, rule.Options{})), 1e-5, sizes)
	}
}

// dv reads the gradient at the state along the keys. When they all point one way and
// nothing decays, that is a hundredth of what lies across them, and the sum cancels.
func TestLimitOfReadingAlongOneDirection(t *testing.T) {
	in, grad := synth.Spec{Rule: rules.Delta, T: unlessShort(2048, 200), H: 1, K: 128, V: 32, State: true, Norm: true}.Make()
	in = withParallelKeys(in, 0.001, random.Uniform(0, 2))
	for limit, grad := range map[float64]outputs{2e-5: grad, 1e-5: {O: grad.O}} {
		want, worst := expect(t, in, grad), worstErrors{}
		for name, got := range run(t, in, grad, rule.Options{}) {
			diff, err := verify.Compare(want, name, got)
			require.NoError(t, err)
			require.Less(t, diff.Max(), limit, name)
			worst[name] = diff.Max()
		}
		t.Log(worst)
	}
}
