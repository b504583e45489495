package ref_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/dplr"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/oja"
	"github.com/linattn/linattn/ref"
)

// requireForward holds the oracle's outputs to the kernels', which share no arithmetic with it.
func requireForward(t *testing.T, in rules.Args, forward func() (ref.Outputs, error)) {
	want, err := forward()
	require.NoError(t, err)
	got, err := rule.Forward(in, rule.Options{})
	require.NoError(t, err)
	require.InDeltaSlice(t, want.O.Data(), got.O.Data(), 1e-5)
	require.InDeltaSlice(t, want.State.Data(), got.State.Data(), 1e-5)
}

func TestDelta(t *testing.T) {
	eachProblemOf(t, rules.Delta, func(t *testing.T, narrow rules.Args, grad ref.Outputs) {
		in := ref.DeltaWiden(delta.Inputs[float32]{
			Q:           narrow.Q,
			K:           narrow.K,
			V:           narrow.V,
			Beta:        narrow.Beta,
			G:           narrow.G,
			State:       narrow.State,
			Offsets:     narrow.Offsets,
			Scale:       narrow.Scale,
			NormEpsilon: narrow.NormEpsilon,
		})
		forward := func() (ref.Outputs, error) { return ref.DeltaForward(in) }
		requireForward(t, narrow, forward)

		d, err := ref.DeltaBackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward,
			[]*wide{in.Q, in.K, in.V, in.Beta, in.G, in.State},
			[]*wide{d.Q, d.K, d.V, d.Beta, d.G, d.State})
	})
}

func TestDPLR(t *testing.T) {
	eachProblemOf(t, rules.DPLR, func(t *testing.T, narrow rules.Args, grad ref.Outputs) {
		in := ref.DPLRWiden(dplr.Inputs[float32]{
			Q:       narrow.Q,
			K:       narrow.K,
			V:       narrow.V,
			A:       narrow.Own[0],
			B:       narrow.Own[1],
			G:       narrow.G,
			State:   narrow.State,
			Offsets: narrow.Offsets,
			Scale:   narrow.Scale,
		})
		forward := func() (ref.Outputs, error) { return ref.DPLRForward(in) }
		requireForward(t, narrow, forward)

		d, err := ref.DPLRBackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward,
			[]*wide{in.Q, in.K, in.V, in.A, in.B, in.G, in.State},
			[]*wide{d.Q, d.K, d.V, d.A, d.B, d.G, d.State})
	})
}

func TestOja(t *testing.T) {
	eachProblemOf(t, rules.Oja, func(t *testing.T, narrow rules.Args, grad ref.Outputs) {
		in := ref.OjaWiden(oja.Inputs[float32]{
			Q:       narrow.Q,
			K:       narrow.K,
			V:       narrow.V,
			Beta:    narrow.Beta,
			GV:      narrow.G,
			State:   narrow.State,
			Offsets: narrow.Offsets,
			Scale:   narrow.Scale,
		})
		forward := func() (ref.Outputs, error) { return ref.OjaForward(in) }
		requireForward(t, narrow, forward)

		d, err := ref.OjaBackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward,
			[]*wide{in.Q, in.K, in.V, in.Beta, in.GV, in.State},
			[]*wide{d.Q, d.K, d.V, d.Beta, d.GV, d.State})
	})
}

func TestGSA(t *testing.T) {
	eachProblemOf(t, rules.GSA, func(t *testing.T, narrow rules.Args, grad ref.Outputs) {
		in := ref.GSAWiden(gsa.Inputs[float32]{
			Q:       narrow.Q,
			K:       narrow.K,
			V:       narrow.V,
			S:       narrow.Own[0],
			G:       narrow.G,
			State:   narrow.State,
			Offsets: narrow.Offsets,
			Scale:   narrow.Scale,
		})
		forward := func() (ref.Outputs, error) { return ref.GSAForward(in) }
		requireForward(t, narrow, forward)

		d, err := ref.GSABackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward,
			[]*wide{in.Q, in.K, in.V, in.S, in.G, in.State},
			[]*wide{d.Q, d.K, d.V, d.S, d.G, d.State})
	})
}

func TestABC(t *testing.T) {
	eachProblemOf(t, rules.ABC, func(t *testing.T, narrow rules.Args, grad ref.Outputs) {
		in := ref.ABCWiden(gsa.ABCInputs[float32]{
			Q:       narrow.Q,
			K:       narrow.K,
			V:       narrow.V,
			S:       narrow.Own[0],
			State:   narrow.State,
			Offsets: narrow.Offsets,
			Scale:   narrow.Scale,
		})
		forward := func() (ref.Outputs, error) { return ref.ABCForward(in) }
		requireForward(t, narrow, forward)

		d, err := ref.ABCBackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward,
			[]*wide{in.Q, in.K, in.V, in.S, in.State},
			[]*wide{d.Q, d.K, d.V, d.S, d.State})
	})
}

func TestErrorsNameThePackage(t *testing.T) {
	_, err := ref.DPLRForward(ref.DPLRInputs{})
	require.ErrorIs(t, err, gla.ErrShape)
	require.ErrorContains(t, err, "ref: wrong shape: Q is nil")
}
