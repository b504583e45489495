package neural_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

const convChannels = 300

func newConv(set simd.Set, weight, bias *floats, activation neural.Activation) *neural.Conv {
	conv := neural.NewConv(set, weight.Dim(0), weight.Dim(1), activation)
	conv.SetRows(0, view(weight.Slice(0, 0, 7)))
	conv.SetRows(7, view(weight.Slice(0, 7, weight.Dim(0))))
	conv.SetBias(bias.Data())
	return conv
}

func newPlan(t *testing.T, r pool.Route, slots int, offsets []int) *route.Plan {
	var plan route.Plan
	require.NoError(t, plan.Make(r, slots, len(offsets)-1, func(n int) int { return offsets[n+1] - offsets[n] }))
	return &plan
}

// sequenceOf returns the sequence that a row belongs to.
func sequenceOf(offsets []int, row int) int {
	next, _ := slices.BinarySearch(offsets, row+1)
	return next - 1
}

func TestConvServe(t *testing.T) {
	for _, taps := range []int{1, 2, 4, 12} {
		t.Run(fmt.Sprint("taps=", taps), func(t *testing.T) {
			testkit.EachSet(t, func(t *testing.T, set simd.Set) { testConvServe(t, set, taps) })
		})
	}
}

func testConvServe(t *testing.T, set simd.Set, taps int) {
	// There is a swap, a fork, a fresh sequence and an empty one, and snapshots inside a sequence
	// and at its start.
	const slots, tokens = 6, 40
	offsets := []int{0, 1, 21, 23, 23, tokens}
	r := pool.Route{
		From:      []int{1, 0, 0, 2, pool.None},
		To:        []int{0, 1, 2, pool.None, pool.None},
		Snapshots: []pool.Snapshot{{Sequence: 1, Tokens: 11, To: 3}, {Sequence: 3, Tokens: 0, To: 4}},
	}
	written := append([]pool.Snapshot{
		{Sequence: 0, Tokens: 1, To: 0},
		{Sequence: 1, Tokens: 20, To: 1},
		{Sequence: 2, Tokens: 2, To: 2},
	}, r.Snapshots...)
	plan, past := newPlan(t, r, slots, offsets), taps-1

	weight, bias := normal(1, convChannels, taps), normal(2, convChannels)
	x, before := normal(3, tokens, convChannels), normal(4, slots, past, convChannels)
	conv := newConv(set, weight, bias, neural.SiLU)

	// input returns a sequence's token, where those before 0 are its history.
	input := func(n, token, c int) float32 {
		switch {
		case token >= 0:
			return x.At(offsets[n]+token, c)
		case r.From[n] == pool.None:
			return 0
		}
		return before.At(r.From[n], past+token, c)
	}

	var history *floats
	got := onAnyLayout(t, func(r *trial) {
		history = tensor.Convert[float32](before.Permute(0, 2, 1)).Permute(0, 2, 1)
		conv.Serve(r.output(tokens, convChannels), r.input(x), history, plan, r.workers)
	})[0]
	requireRows(t, got, func(row, c int) float64 {
		n := sequenceOf(offsets, row)
		return silu(float64(bias.At(c)) + sum(taps, func(i int) float64 {
			return at(weight, c, i) * float64(input(n, row-offsets[n]-past+i, c))
		}))
	})
	for _, end := range written {
		want := tensor.New[float32](past, convChannels)
		for i := range want.Data() {
			want.Data()[i] = input(end.Sequence, end.Tokens-past+i/convChannels, i%convChannels)
		}
		slot := history.Slice(0, end.To, end.To+1).Contiguous()
		require.True(t, slices.Equal(want.Data(), slot.Data()), "slot %d", end.To)
	}
	require.Equal(t, before.Slice(0, 5, 6).Data(), history.Slice(0, 5, 6).Contiguous().Data())

	conv.Serve(view(x), view(x), before, plan, 0)
	require.Equal(t, got.Data(), x.Data())
}

func TestConvGradients(t *testing.T) {
	t.Run("taps=1", func(t *testing.T) { testConvGradients(t, 1, neural.SiLU) })
	t.Run("taps=4", func(t *testing.T) { testConvGradients(t, 4, neural.SiLU) })
	t.Run("taps=5", func(t *testing.T) { testConvGradients(t, 5, neural.Identity) })
}

func testConvGradients(t *testing.T, taps int, activation neural.Activation) {
	// Tasks start every 64 tokens: just before a sequence ends, and just after one starts.
	const tokens = 140
	offsets := []int{0, 0, 1, 3, 66, 66, 127, tokens}
	weight, bias := normal(1, convChannels, taps), normal(2, convChannels)
	x, dy := normal(3, tokens, convChannels), normal(4, tokens, convChannels)

	dx := tensor.New[float64](tokens, convChannels)
	dWeight, dBias := tensor.Convert[float64](weight), tensor.New[float64](1, convChannels)
	for e := range tokens * convChannels {
		row, c := e/convChannels, e%convChannels
		lags := min(taps, row-offsets[sequenceOf(offsets, row)]+1)
		total := float64(bias.At(c)) + sum(lags, func(lag int) float64 {
			return at(weight, c, taps-1-lag) * at(x, row-lag, c)
		})
		dTotal := at(dy, row, c) * derivative(activations[activation], total)
		dBias.Data()[c] += dTotal
		for lag := range lags {
			dx.Data()[(row-lag)*convChannels+c] += dTotal * at(weight, c, taps-1-lag)
			dWeight.Data()[c*taps+taps-1-lag] += dTotal * at(x, row-lag, c)
		}
	}

	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		conv := newConv(set, weight, bias, activation)
		got := onAnyLayout(t, func(r *trial) {
			conv.Forward(r.output(tokens, convChannels), r.input(x), offsets, r.workers)
			conv.Backward(neural.ConvGradients{
				X:      r.output(tokens, convChannels),
				Weight: r.update(weight), // any values will do to show that it is added to
				Bias:   r.update(filled(0, 1, convChannels)),
			}, r.input(dy), r.input(x), offsets, r.workers)
		})
		requireClose(t, got[1], dx)
		requireClose(t, got[2].Permute(1, 0), dWeight.Permute(1, 0))
		requireClose(t, got[3], dBias)

		nowhere := slices.Repeat([]int{pool.None}, len(offsets)-1)
		plan := newPlan(t, pool.Route{From: nowhere, To: nowhere}, 0, offsets)
		served := filled(nan, tokens, convChannels)
		conv.Serve(view(served), view(x), tensor.New[float32](0, taps-1, convChannels), plan, 1)
		require.Equal(t, served.Data(), got[0].Data())

		alone := filled(nan, tokens, convChannels)
		conv.Backward(neural.ConvGradients{X: view(alone)}, view(dy), view(x), offsets, 1)
		require.Equal(t, got[1].Data(), alone.Data())
	})
}
