//go:build !race

package model_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

func TestAWarmStepAllocatesNothing(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would empty the pools of scratch
	for _, name := range fixtures {
		f := openOn(t, dirOf(name), model.Options{Precision: nn.Int8, Workers: 1}, simd.Fastest())
		states, route := f.NewStates(1), between(0, 0)
		logits, tokens := tensor.New[float32](1, f.Vocabulary()), [][]int{{3}}
		step := func() { require.NoError(t, f.Serve(t.Context(), logits, tokens, states, route)) }
		require.Zero(t, testing.AllocsPerRun(20, step), name)
	}
}

// allocated returns the bytes that a function allocates.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestForksShareTheCacheUntilAllAreFreed(t *testing.T) {
	const tokens, bytesPerToken = 960, 2 * 2 * 8 * 4 // two layers each have a key and a value of 8 floats
	const cacheBytes = tokens * bytesPerToken
	f := open(t, dirOf("qwen3_5"))
	states := f.NewStates(2)
	prompt := [][]int{slices.Repeat([]int{5}, tokens-1)}
	require.NoError(t, f.Serve(t.Context(), nil, prompt, states, between(none, 0)))
	one := testkit.LiveHeap()

	require.NoError(t, f.Serve(t.Context(), nil, [][]int{{1}}, states, between(0, 1)))
	require.InDelta(t, one, testkit.LiveHeap(), cacheBytes/4, "the fork copied the cache")
	require.NoError(t, states.Free(0))
	require.InDelta(t, one, testkit.LiveHeap(), cacheBytes/4)
	require.NoError(t, f.Serve(t.Context(), nil, [][]int{nil}, states, between(none, 1)))
	require.InDelta(t, one-cacheBytes, testkit.LiveHeap(), cacheBytes/4, "an overwritten slot kept its pages")
	runtime.KeepAlive(states)
	runtime.KeepAlive(prompt)
}

func TestScratchDoesNotGrowWithThePrompt(t *testing.T) {
	// A collection would empty the pools of scratch, and each core has pools of its own.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	f := openOn(t, dirOf("mamba2"), model.Options{Workers: 1}, simd.Fastest())
	coldCall := func(tokens int) uint64 {
		prompt := [][]int{make([]int, tokens)}
		testkit.LiveHeap()
		return allocated(func() {
			require.NoError(t, f.Serve(t.Context(), nil, prompt, f.NewStates(1), between(0, 0)))
		})
	}
	require.Less(t, coldCall(4096), coldCall(512)*21/20)
}

func TestACallThatCanBeCancelledAllocatesNoMore(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const steps = 16
	f := openOn(t, dirOf("mamba2"), model.Options{Workers: 1}, simd.Fastest())
	tokens := append(slices.Repeat([][]int{{3}}, steps), make([]int, 256))
	var route pool.Route
	for slot := range tokens {
		route.From, route.To = append(route.From, slot), append(route.To, slot)
	}
	states := f.NewStates(len(tokens))
	cost := func(ctx context.Context) uint64 {
		return allocated(func() { require.NoError(t, f.Serve(ctx, nil, tokens, states, route)) })
	}
	cost(context.Background())
	plain, oneSlot := cost(context.Background()), allocated(func() { f.NewStates(1) })

	// Only the prefill's slot is copied, and its room is kept for the next call.
	ctx := t.Context()
	require.Less(t, cost(ctx), plain+2*oneSlot)
	require.LessOrEqual(t, cost(ctx), plain)
}
