package ref_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/ref"
)

// requireForward holds the oracle's outputs to the kernels', which share no arithmetic with it.
func requireForward(t *testing.T, in rules.Args[float32], forward func() (ref.Outputs, error)) {
	want, err := forward()
	require.NoError(t, err)
	got, err := rules.Forward(in, gla.Options{})
	require.NoError(t, err)
	require.InDeltaSlice(t, want.O.Data(), got.O.Data(), 1e-5)
	require.InDeltaSlice(t, want.State.Data(), got.State.Data(), 1e-5)
}

func TestDelta(t *testing.T) {
	eachProblemOf(t, call.Delta, func(t *testing.T, narrow rules.Args[float32], grad ref.Outputs) {
		in := ref.DeltaWiden(rules.Delta(narrow))
		forward := func() (ref.Outputs, error) { return ref.DeltaForward(in) }
		requireForward(t, narrow, forward)
		d, err := ref.DeltaBackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward, []*wide{in.Q, in.K, in.V, in.Beta, in.G, in.State}, []*wide{d.Q, d.K, d.V, d.Beta, d.G, d.State})
	})
}

func TestDPLR(t *testing.T) {
	eachProblemOf(t, call.DPLR, func(t *testing.T, narrow rules.Args[float32], grad ref.Outputs) {
		in := ref.DPLRWiden(rules.DPLR(narrow))
		forward := func() (ref.Outputs, error) { return ref.DPLRForward(in) }
		requireForward(t, narrow, forward)
		d, err := ref.DPLRBackward(in, grad)
		require.NoError(t, err)
		requireDerivatives(t, grad, forward, []*wide{in.Q, in.K, in.V, in.A, in.B, in.G, in.State}, []*wide{d.Q, d.K, d.V, d.A, d.B, d.G, d.State})
	})
}

func TestErrorsNameThePackage(t *testing.T) {
	_, err := ref.DPLRForward(ref.DPLRInputs{})
	require.ErrorIs(t, err, gla.ErrShape)
	require.ErrorContains(t, err, "ref: wrong shape: Q is nil")
}
