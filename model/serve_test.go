package model_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

func TestLogitsWholeInPiecesAndInSteps(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, kernels simd.Set) {
		for _, name := range fixtures {
			t.Run(name, func(t *testing.T) {
				f := openOn(t, dirOf(name), model.Options{}, kernels)
				require.False(t, f.MayOverflow())
				f.requirePrefill()

				states := f.NewStates(1)
				f.serve(states, between(none, 0), span{0, 2})
				f.serveAll(states, between(0, 0), span{2, 61})
				for token := 61; token < 67; token++ { // these cross into the second page
					f.serve(states, between(0, 0), span{token, token + 1})
				}
				f.serve(states, between(0, 0), span{67, len(f.tokens)})
				require.Equal(t, len(f.tokens), states.Len(0))
			})
		}
	})
}

// Every slot holds some start of the fixture's tokens, so transformers' logits check any route.
func TestRandomRoutesServeTheRightLogits(t *testing.T) {
	const slots = 6
	for _, name := range []string{"qwen3_5_moe", "falcon_h1", "nemotron_h", "kimi_linear", "minimax"} {
		for _, batchTokens := range []int{5, 256} {
			t.Run(fmt.Sprint(name, "/", batchTokens), func(t *testing.T) {
				f := open(t, dirOf(name))
				f.SetBatchTokens(batchTokens)
				random := rand.New(rand.NewPCG(1, uint64(batchTokens)))
				states := f.NewStates(slots)
				lengths := make([]int, slots)
				for call := range 30 {
					var route pool.Route
					var spans []span
					route, spans, lengths = randomCall(random, lengths, len(f.tokens))
					if call%2 == 0 {
						f.serve(states, route, spans...)
					} else {
						f.serveAll(states, route, spans...)
					}
					for slot, length := range lengths {
						require.Equal(t, length, states.Len(slot))
					}
				}
			})
		}
	}
}

// randomCall returns a call on slots of some lengths, and their lengths after it.
func randomCall(random *rand.Rand, before []int, longest int) (route pool.Route, spans []span, after []int) {
	after = append(after, before...)
	unwritten := random.Perm(len(before))
	write := func(length int) int {
		slot := unwritten[0]
		unwritten = unwritten[1:]
		after[slot] = length
		return slot
	}
	for n := range 1 + random.IntN(len(before)/2) {
		var s span
		from, to := random.IntN(len(before)+1)-1, none
		if from != none {
			s.start = before[from]
		}
		s.end = min(s.start+[]int{0, 1, 3, 40}[random.IntN(4)], longest)
		if random.IntN(4) > 0 {
			to = write(s.end)
		}
		if random.IntN(2) > 0 {
			tokens := random.IntN(s.end - s.start + 1)
			snapshot := pool.Snapshot{Sequence: n, Tokens: tokens, To: write(s.start + tokens)}
			route.Snapshots = append(route.Snapshots, snapshot)
		}
		route.From, route.To = append(route.From, from), append(route.To, to)
		spans = append(spans, s)
	}
	return route, spans, after
}

func TestForksThatShareAPageDoNotSeeEachOther(t *testing.T) {
	f := open(t, dirOf("granite"))
	states := f.NewStates(3)
	f.serve(states, between(none, 0), span{0, 10})

	// Other tokens continue the slot before, beside and after the right ones.
	other := []int{1, 2, 3}
	require.NoError(t, f.Serve(t.Context(), nil, [][]int{other}, states, between(0, 1)))
	f.serve(states, between(0, 0), span{10, 12})
	forks := pool.Route{From: []int{0, 0}, To: []int{2, 1}}
	require.NoError(t, f.Serve(t.Context(), nil, [][]int{f.tokens[12:15], other}, states, forks))
	require.NoError(t, f.Serve(t.Context(), nil, [][]int{other}, states, between(0, 0)))
	f.serve(states, between(2, 2), span{15, 20})
}

func TestBitsDependOnNeitherOtherRequestsNorWorkers(t *testing.T) {
	for _, name := range []string{"qwen3_next", "granite-experts"} {
		for _, precision := range []nn.Precision{nn.Float32, nn.Int8, nn.Int4} {
			var alone []float32
			for workers := 1; workers <= 2; workers++ {
				f := openOn(t, dirOf(name), model.Options{Precision: precision, Workers: workers}, simd.Fastest())
				f.SetBatchTokens(32)
				if alone == nil {
					alone = f.logits(f.NewStates(1), between(none, 0), span{0, 70}).Data()
				}
				route := pool.Route{From: []int{none, none, none}, To: []int{0, none, 1}}
				together := f.logits(f.NewStates(2), route, span{50, 59}, span{0, 70}, span{9, 10})
				require.Equal(t, alone, together.Slice(0, 9, 79).Data())

				last := tensor.New[float32](1, f.Vocabulary())
				require.NoError(t, f.Serve(t.Context(), last, [][]int{f.tokens[:70]}, f.NewStates(1), between(0, 0)))
				require.Equal(t, together.Slice(0, 78, 79).Data(), last.Data())
			}
		}
	}
}

func TestNarrowPrecisionsStayClose(t *testing.T) {
	for _, name := range fixtures {
		for _, precision := range []nn.Precision{nn.BFloat16, nn.Int8} {
			t.Run(name+"/"+precision.String(), func(t *testing.T) {
				f := openOn(t, dirOf(name), model.Options{Precision: precision}, simd.Fastest())
				logits := f.logits(f.NewStates(0), between(none, none), span{0, 9})

				// Rounding can send a token to another expert, so this judges the middle row.
				var errors []float64
				for row := range logits.Dim(0) {
					errors = append(errors, f.errorOf(logits.Slice(0, row, row+1), row))
				}
				slices.Sort(errors)
				require.Less(t, errors[len(errors)/2], 0.08)
				if precision == nn.Int8 {
					require.Greater(t, errors[0], tolerance, "the precision was ignored")
				}
			})
		}
	}
}

func TestLogitsMayBeAView(t *testing.T) {
	f := open(t, dirOf("mamba2"))
	logits := tensor.New[float32](f.Vocabulary(), 5).Permute(1, 0)
	require.NoError(t, f.ServeAll(t.Context(), logits, [][]int{f.tokens[:5]}, f.NewStates(0), between(none, none)))
	require.LessOrEqual(t, f.errorOf(logits, 0), tolerance)
}

func TestConcurrentCallsShareAModel(t *testing.T) {
	f := openOn(t, dirOf("qwen3_5_moe"), model.Options{Workers: 2}, simd.Fastest())
	want := f.serve(f.NewStates(1), between(0, 0), span{0, 20}).Data()
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			logits := tensor.New[float32](1, f.Vocabulary())
			assert.NoError(t, f.Serve(t.Context(), logits, [][]int{f.tokens[:20]}, f.NewStates(1), between(0, 0)))
			assert.Equal(t, want, logits.Data())
		})
	}
	callers.Wait()
}

func TestACancelledCallLeavesEverySlot(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	f.SetBatchTokens(16)
	states := f.NewStates(3)
	f.serve(states, pool.Route{From: []int{none, none}, To: []int{0, 1}}, span{0, 10}, span{0, 5})
	before := f.saved(states, 0, 1, 2)

	swap := pool.Route{From: []int{0, 1}, To: []int{1, 0}}
	swap.Snapshots = []pool.Snapshot{{Sequence: 0, Tokens: 3, To: 2}}
	spans := []span{{10, 80}, {5, 40}}
	sequences, tokens := f.sequences(spans...)
	for _, cancelAt := range []int64{1, 90} {
		ctx, cancel := context.WithCancel(t.Context())
		ctx = model.WithProgress(ctx, func(done, total int64) {
			require.NoError(t, ctx.Err(), "a batch ran after the cancellation")
			require.EqualValues(t, tokens, total)
			if done >= cancelAt {
				cancel()
			}
		})
		require.ErrorIs(t, f.Serve(ctx, nil, sequences, states, swap), context.Canceled)
		require.Equal(t, before, f.saved(states, 0, 1, 2))

		// Even a step looks at its context on entry.
		require.ErrorIs(t, f.Serve(ctx, nil, [][]int{{1}}, states, between(0, 0)), context.Canceled)
		cancel()
	}
	f.serve(states, swap, spans...)
}

func TestBadCallsWriteNothing(t *testing.T) {
	f := open(t, copyOf(t, "granite").Add(`"max_position_embeddings": 12`).Dir)
	states := f.NewStates(2)
	f.serve(states, between(none, 0), span{0, 10})
	before := f.saved(states, 0, 1)

	both := pool.Route{From: []int{1, 0}, To: []int{1, 0}}
	logits := tensor.New[float32](2, f.Vocabulary())
	serve := func(second []int, states *model.States, route pool.Route) error {
		return f.Serve(t.Context(), logits, [][]int{{1}, second}, states, route)
	}
	otherStates := open(t, dirOf("granite-experts")).NewStates(2)
	for _, c := range []struct {
		err, want error
		text      string
	}{
		{serve([]int{1, 19}, states, both), model.ErrToken, "ids, 0 to 18 (sequence 1)"},
		{serve([]int{-1}, states, both), model.ErrToken, "token 0 is -1"},
		{serve([]int{1, 1, 1}, states, both), model.ErrTooLong, "3 tokens after 10 would pass the model's 12"},
		{serve([]int{1}, states, between(0, 0)), pool.ErrRoute, "From has 1 slots"},
		{serve([]int{1}, nil, both), gla.ErrShape, "not from NewStates"},
		{serve([]int{1}, otherStates, both), gla.ErrShape, "not from NewStates"},
		{f.Serve(t.Context(), logits, [][]int{{1, 1}}, states, between(0, 0)), gla.ErrShape, "logits"},
		{f.ServeAll(t.Context(), logits, [][]int{{1}, {1, 1}}, states, both), gla.ErrShape, "logits"},
	} {
		require.ErrorIs(t, c.err, c.want)
		require.ErrorContains(t, c.err, c.text)
	}
	err := new(model.Model).Serve(t.Context(), nil, nil, states, pool.Route{})
	require.ErrorContains(t, err, "want one from Load")
	require.Equal(t, before, f.saved(states, 0, 1))
	require.Equal(t, make([]float32, 2*f.Vocabulary()), logits.Data())

	require.NoError(t, f.Serve(t.Context(), tensor.New[float32](0, f.Vocabulary()), nil, states, pool.Route{}))
	f.serve(states, between(0, 0), span{10, 12})
}

func TestAnOverflowIsAnErrorThatLeavesTheSlot(t *testing.T) {
	granite := func(name string, value float64) folder.Copy { return copyOf(t, "granite").SetLast(name, value) }
	for _, huge := range []folder.Copy{
		granite("model.layers.0.post_attention_layernorm.weight", 1e30),   // before the mixer
		granite("model.layers.2.post_attention_layernorm.weight", 1e30),   // after it
		granite("lm_head.weight", 1e38).SetLast("model.norm.weight", 1e4), // only in the logits
	} {
		f := open(t, huge.Dir)
		states := f.NewStates(1)
		before := f.saved(states, 0)
		logits := tensor.New[float32](1, f.Vocabulary())
		err := f.Serve(t.Context(), logits, [][]int{f.tokens[:4]}, states, between(0, 0))
		require.ErrorContains(t, err, "overflow")
		require.Equal(t, before, f.saved(states, 0))
	}
}

func TestStepsBesideACancelledPrefillLeaveTheirSlots(t *testing.T) {
	f := open(t, dirOf("qwen3_5"))
	f.SetBatchTokens(16)
	route := pool.Route{From: []int{0, 1, 2}, To: []int{0, 1, 2}}
	spans := []span{{5, 6}, {5, 37}, {5, 6}}
	sequences, _ := f.sequences(spans...)

	// The call either fails whole or succeeds whole, whenever the context is cancelled.
	for cancelAt, wantErr := range map[int64]error{16: context.Canceled, 32: context.Canceled, 34: nil} {
		states := f.NewStates(3)
		f.serve(states, route, span{0, 5}, span{0, 5}, span{0, 5})
		before := f.saved(states, 0, 1, 2)
		ctx, cancel := context.WithCancel(t.Context())
		ctx = model.WithProgress(ctx, func(done, _ int64) {
			if done == cancelAt {
				cancel()
			}
		})
		require.ErrorIs(t, f.Serve(ctx, nil, sequences, states, route), wantErr)
		if wantErr != nil {
			require.Equal(t, before, f.saved(states, 0, 1, 2))
		} else {
			f.serve(states, route, span{6, 8}, span{37, 39}, span{6, 8})
		}
		cancel()
	}
}

func TestNilArgumentsAreErrors(t *testing.T) {
	f := open(t, dirOf("mamba2"))
	states := f.NewStates(1)
	var noContext context.Context
	err := f.Serve(model.WithProgress(noContext, nil), nil, [][]int{{1}}, states, between(0, 0))
	require.ErrorContains(t, err, "the context is nil")
	require.ErrorContains(t, states.Save(nil, 0), "the writer is nil")
	require.ErrorContains(t, states.Restore(nil, 0), "the reader is nil")
}

func TestScaledRotaryEmbeddingsReachFurther(t *testing.T) {
	yarn := copyOf(t, "qwen3").Add(`"max_position_embeddings": 250`)
	require.Equal(t, 1000, open(t, yarn.Dir).Positions())
	require.Equal(t, 2500, open(t, dirOf("llama-linear")).Positions())
	require.Equal(t, 1000, open(t, dirOf("llama")).Positions())
}

func TestHalvedKeysAndValuesAreSavedWhole(t *testing.T) {
	f := openOn(t, dirOf("qwen3_5"), model.Options{Precision: nn.Int4}, simd.Fastest())
	states := f.NewStates(2)
	f.logits(states, between(none, 0), span{0, 70})
	require.NoError(t, states.Restore(bytes.NewReader(f.saved(states, 0)), 1))
	require.Equal(t, f.logits(states, between(0, 0), span{70, 80}), f.logits(states, between(1, 1), span{70, 80}))
}
