package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
)

func TestConvOfPackedSequences(t *testing.T) {
	// The weight has the shape that checkpoints store, [C,1,W].
	conv := must(nn.NewConv(from(t, []float32{10, 1}, 1, 1, 2), filled(100, 1), false))
	x, offsets := from(t, []float32{1, 2, 3, 4}, 4, 1), []int{0, 2, 4}

	y := filled(nan, 4, 1)
	require.NoError(t, conv.Forward(y, x, offsets, 0))
	require.Equal(t, []float32{101, 112, 103, 134}, y.Data())

	history := from(t, []float32{5, 6}, 2, 1, 1)
	swap := pool.Route{From: []int{1, 0}, To: []int{0, 1}}
	require.NoError(t, conv.Serve(x, x, offsets, history, swap, 0))
	require.Equal(t, []float32{161, 112, 153, 134}, x.Data())
	require.Equal(t, []float32{2, 4}, history.Data())
}

func TestChunkShorterThanTheConvolution(t *testing.T) {
	conv := must(nn.NewConv(row(t, 1, 2, 3, 4), nil, false))
	history := conv.NewHistory(1)
	copy(history.Data(), []float32{1, 2, 3})
	step := func(value float32, to int) float32 {
		x := row(t, value)
		require.NoError(t, conv.Serve(x, x, nil, history, pool.Route{From: []int{0}, To: []int{to}}, 0))
		return x.At(0, 0)
	}

	// A draft of which nothing is accepted must not move the history on.
	require.Equal(t, float32(30), step(4, pool.None))
	require.Equal(t, float32(34), step(5, pool.None))
	require.Equal(t, float32(30), step(4, 0))
	require.Equal(t, []float32{2, 3, 4}, history.Data())
}

func TestConvWithSiLU(t *testing.T) {
	y := row(t, nan)
	require.NoError(t, must(nn.NewConv(row(t, 1), nil, true)).Forward(y, row(t, 1), nil, 0))
	require.InDelta(t, 0.7310586, y.At(0, 0), 1e-6)
}
