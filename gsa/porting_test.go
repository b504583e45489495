package gsa_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gsa"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/tensor"
)

// fla keeps two states, [K,M] for the keys and [M,V] for the values. docs/porting.md gives them as
// views of the one state here, and this test updates those views as fla would its own.
func TestPortingTheTwoStates(t *testing.T) {
	const length, keyWidth, valueWidth, slots = 20, 3, 4, 5
	spec := synth.Spec{Rule: rules.GSA, T: length, H: 1, K: keyWidth, V: valueWidth, M: slots}
	spec.Gate = synth.Key
	spec.State = true
	drawn, _ := spec.Make()
	in := gsa.Inputs[float32]{Q: drawn.Q, K: drawn.K, V: drawn.V, S: drawn.Own[0], G: drawn.G, State: drawn.State}
	out, err := gsa.Forward(in, gsa.Options{})
	require.NoError(t, err)

	state := tensor.Convert[float32](in.State)
	keys := state.Slice(3, 0, keyWidth).Permute(0, 1, 3, 2)
	values := state.Slice(3, keyWidth, keyWidth+valueWidth)
	for token := range length {
		for m := range slots {
			decay := float32(math.Exp(float64(in.G.At(0, token, 0, m))))
			share := in.S.At(0, token, 0, m)
			for c := range keyWidth {
				keys.Set(decay*keys.At(0, 0, c, m)+share*in.K.At(0, token, 0, c), 0, 0, c, m)
			}
			for c := range valueWidth {
				values.Set(decay*values.At(0, 0, m, c)+share*in.V.At(0, token, 0, c), 0, 0, m, c)
			}
		}
	}
	require.InDeltaSlice(t, state.Data(), out.State.Data(), 1e-5)
}
