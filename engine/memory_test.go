package engine_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/test/testkit"
)

// smallBudget holds about 500 tokens of the tiny model, beside the slots of four streams.
var smallBudget = engine.Options{Memory: 64 << 10, Streams: 4, Queue: 2}

func TestASpentBudgetEvictsThenQueuesThenRefuses(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(smallBudget)
	idle := e.Stats().Memory
	request := func(seed int) engine.Request { return exactly(5, randomTokens(uint64(seed), e.MaxLength()*2/3)) }
	f.askTogether(e, request(0))
	require.NotZero(t, e.Stats().Snapshots)
	require.Zero(t, e.Stats().Evictions)

	var streams []*engine.Stream
	for seed := 1; seed <= 6; seed++ {
		streams = append(streams, f.submit(e.Engine, request(seed)))
	}
	e.Step()
	stats := e.Stats()
	require.NotZero(t, stats.Evictions)
	require.Equal(t, []int{1, 5}, []int{stats.Running, stats.Waiting})
	_, err := e.Submit(t.Context(), request(7))
	require.ErrorIs(t, err, engine.ErrBusy)
	_, err = e.Submit(t.Context(), exactly(1, make([]int, e.MaxLength())))
	require.ErrorIs(t, err, engine.ErrTooLong)
	require.ErrorContains(t, err, "the budget of 65536 bytes")

	f.run(e)
	for i, stream := range streams {
		require.Equal(t, f.generate(request(i+1)), f.finish(stream).tokens)
	}
	e.EmptyCache()
	require.Equal(t, idle, e.Stats().Memory)
}

func TestAnswersThatOutgrowTheBudgetTakeTurns(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(smallBudget)
	requests := []engine.Request{repetitive(1), repetitive(2), repetitive(3), exactly(200, randomTokens(4, 20))}
	for i, got := range f.askTogether(e, requests...) {
		require.Equal(t, f.generate(requests[i]), got.tokens)
		require.Zero(t, got.CachedTokens)
	}
	require.NotZero(t, e.Stats().Suspensions)
}

func TestAnAnswerWithNoLimitEndsWhereTheBudgetDoes(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(smallBudget)
	r := exactly(1000, randomTokens(1, e.MaxLength()-100))
	r.MaxTokens = 0
	got := f.askTogether(e, r)[0]
	require.Len(t, got.tokens, 100)
	require.Equal(t, engine.AtLimit, got.end)
}

func TestRunningRequestsPayOnceForTheKeysThatTheyShare(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(engine.Options{Memory: 256 << 10, Streams: 4})
	r := exactly(50, randomTokens(1, 700))
	for range 4 {
		f.submit(e.Engine, r)
	}
	for range 20 {
		e.Step()
	}
	require.Equal(t, 4, e.Stats().Running)
}

func TestEvictionSparesWhatSavesMostAndWhatIsNew(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{Memory: 128 << 10, Streams: 1})
	system := randomTokens(0, 310)
	f.ask(e, exactly(1, system))
	for seed := range uint64(100) {
		short := exactly(1, randomTokens(seed+1, 10))
		f.ask(e, short)
		require.Equal(t, 9, f.ask(e, short).CachedTokens, "a full cache has no room for what is new")
		if seed%20 == 19 {
			require.Equal(t, 309, f.ask(e, exactly(1, system)).CachedTokens)
		}
	}
	require.Greater(t, e.Stats().Evictions, int64(50))
}

// The bubble ends only if no goroutine is left behind, and fails if all are blocked.
func TestManyRequestsWithDisconnectionsLeaveNothingBehind(t *testing.T) {
	f := load(t, chatFolder)
	synctest.Test(t, func(t *testing.T) {
		f.T = t
		opt := smallBudget
		opt.Queue = 100
		e := f.stepped(opt)
		idle := e.Stats().Memory
		e.Start()
		var clients sync.WaitGroup
		for client := range uint64(8) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(client, 2))
				for range 40 {
					f.askOrLeave(e.Engine, random)
					assert.LessOrEqual(t, e.Stats().Memory, smallBudget.Memory)
				}
			})
		}
		clients.Wait()
		require.NoError(t, e.Shutdown(t.Context()))

		stats := e.Stats()
		require.EqualValues(t, 8*40, stats.Requests+stats.Refused)
		require.Zero(t, stats.Running+stats.Waiting+int(stats.Failed))
		require.Positive(t, min(stats.Cancelled, stats.Evictions, stats.CachedTokens))
		e.EmptyCache()
		require.Equal(t, idle, e.Stats().Memory)
	})
}

// askOrLeave submits a random request, and checks as much of its answer as it reads.
func (f fixture) askOrLeave(e *engine.Engine, random *rand.Rand) {
	r := repetitive(random.Uint64N(4))
	r.Prompt = slices.Concat(randomTokens(random.Uint64N(3), random.IntN(150)), r.Prompt)
	r.MaxTokens = 1 + random.IntN(30)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	stream, err := e.Submit(ctx, r)
	if err != nil {
		assert.ErrorIs(f, err, engine.ErrBusy)
		return
	}
	if random.IntN(8) == 0 {
		return
	}
	want := f.generate(r)
	want = want[:1+random.IntN(len(want))]
	for event, err := range stream.Events() {
		assert.NoError(f, err)
		assert.Equal(f, want[0], event.Token)
		want = want[1:]
		if len(want) == 0 {
			break
		}
	}
}

func TestTheBudgetBoundsTheRealHeap(t *testing.T) {
	const budget = 1 << 20
	f := load(t, chatFolder)
	before := testkit.LiveHeap()
	e := f.start(engine.Options{Memory: budget, Streams: 1})
	for seed := range 200 {
		r := exactly(1, randomTokens(uint64(seed), 1+seed))
		r.Salt = strconv.Itoa(seed)
		f.ask(e, r)
	}
	require.NotZero(t, e.Stats().Evictions)
	used := testkit.LiveHeap() - before
	require.Less(t, used, int64(budget))
	require.Greater(t, used, int64(budget/2), "most of the budget goes unused")
}
