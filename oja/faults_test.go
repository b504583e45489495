package oja_test

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/oja"
	"github.com/linattn/linattn/tensor"
)

// Other kernels have indexed the keys by the value head, and so read past their end.
func TestMoreValueHeadsThanKeyHeads(t *testing.T) {
	// A read of the guard page then fails this test, and does not end the process without a report.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	const keyHeads, valueHeads = 2, 6
	ones := func(shape ...int) *tensor.Tensor[float32] { return random.Fill(nil, random.Constant(1), shape...) }
	for _, length := range []int{1, 16, 35} {
		keys := testkit.Guarded[float32](t, length*keyHeads, true)
		for i := range length {
			copy(keys[i*keyHeads:], []float32{1, 10})
		}
		k, err := tensor.FromSlice(keys, 1, length, keyHeads, 1)
		require.NoError(t, err)
		in := oja.Inputs[float32]{Q: ones(1, length, keyHeads, 1), K: k, V: ones(1, length, valueHeads, 1), Scale: 1}

		// With v = β = 1, each token replaces the state with its key.
		out, err := oja.Forward(in, oja.Options{})
		require.NoError(t, err)
		d, err := oja.Backward(in, oja.Outputs[float32]{O: ones(1, length, valueHeads, 1)}, oja.Options{})
		require.NoError(t, err)
		for i := range length {
			require.Equal(t, []float32{1, 1, 1, 10, 10, 10}, out.O.Data()[i*valueHeads:][:valueHeads])
			require.Equal(t, []float32{3, 3}, d.K.Data()[i*keyHeads:][:keyHeads])
			require.Equal(t, []float32{3, 30}, d.Q.Data()[i*keyHeads:][:keyHeads])
		}
	}
}
