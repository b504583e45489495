package nn_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

func TestConv(t *testing.T) {
	const slots, channels = 6, 300
	// A swap, a fork, a fresh sequence, an empty one, and snapshots inside and before the history.
	offsets := []int{0, 1, 21, 23, 23, 40}
	route := pool.Route{
		From: []int{1, 0, 0, 2, pool.None}, To: []int{0, 1, 2, pool.None, pool.None},
		Snapshots: []pool.Snapshot{{Sequence: 1, Tokens: 11, To: 3}, {Sequence: 3, Tokens: 0, To: 4}},
	}
	t.Run(tensor.InstructionSet(), func(t *testing.T) {
		for _, taps := range []int{1, 2, 4, 12} {
			weight, bias, x, before := normal(1, channels, taps), normal(2, channels), normal(3, 40, channels), normal(4, slots, taps-1, channels)
			conv, err := nn.NewConv(weight, bias, true)
			require.NoError(t, err)
			// input returns a sequence's token, where those before 0 are its history.
			input := func(n, token, c int) float32 {
				switch {
				case token >= 0:
					return x.At(offsets[n]+token, c)
				case route.From[n] == pool.None:
					return 0
				}
				return before.At(route.From[n], taps-1+token, c)
			}

			var history *floats
			got := requireAnyLayout(t, x, channels, func(dst, x *floats, workers int) error {
				history = tensor.Convert[float32](before.Permute(0, 2, 1)).Permute(0, 2, 1)
				return conv.Serve(dst, x, offsets, history, route, workers)
			})
			requireRows(t, got, func(row, c int) float64 {
				n, _ := slices.BinarySearch(offsets, row+1)
				sum := float64(bias.At(c))
				for i := range taps {
					sum += float64(weight.At(c, i)) * float64(input(n-1, row-offsets[n-1]-(taps-1)+i, c))
				}
				return silu(sum)
			})
			for slot, end := range [][2]int{{0, 1}, {1, 20}, {2, 2}, {1, 11}, {3, 0}} {
				for e := range (taps - 1) * channels {
					i, c := e/channels, e%channels
					require.True(t, input(end[0], end[1]-(taps-1)+i, c) == history.At(slot, i, c), "slot %d", slot)
				}
			}
			require.Equal(t, before.Slice(0, 5, 6).Data(), history.Slice(0, 5, 6).Contiguous().Data())

			require.NoError(t, conv.Serve(x, x, offsets, before, route, 0))
			require.Equal(t, got, x)
		}
	})
}

func TestChunkShorterThanTheConvolution(t *testing.T) {
	conv, err := nn.NewConv(from(t, []float32{1, 2, 3, 4}, 1, 4), nil, false)
	require.NoError(t, err)
	history := conv.NewHistory(1)
	copy(history.Data(), []float32{1, 2, 3})
	step := func(value float32, to int) float32 {
		x := filled(value, 1, 1)
		require.NoError(t, conv.Serve(x, x, nil, history, pool.Route{From: []int{0}, To: []int{to}}, 0))
		return x.At(0, 0)
	}
	// A draft of which nothing is accepted must not move the history on.
	require.Equal(t, float32(30), step(4, pool.None))
	require.Equal(t, float32(34), step(5, pool.None))
	require.Equal(t, float32(30), step(4, 0))
	require.Equal(t, []float32{2, 3, 4}, history.Data())
}
