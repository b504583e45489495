package train

import (
	"context"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

func TestGradientsMatchTransformers(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		eachModel(t, func(t *testing.T, dir string) {
			m, err := load(dir, Options{}, set)
			require.NoError(t, err)
			requireGradients(t, expected(t, dir), m)
		})
	})
}

// requireGradients holds the loss and the gradients of the fixed batch to those of a fixture, which it uses up.
func requireGradients(t *testing.T, want fixture, m *Model) {
	require.InDelta(t, want.floats(t, "loss")[0], mustBackward(t, m, fixedBatch(t)), 1e-5)

	for _, p := range m.Parameters() {
		name := "gradient/" + p.Name
		require.Equal(t, want[name].Shape, p.Gradient.Shape(), name)
		requireClose(t, want.floats(t, name), p.Gradient.Data(), 1e-4, name)
		delete(want, name)
	}
	for name := range want {
		require.NotContains(t, name, "gradient/", "the model lacks a parameter")
	}
}

func TestRecomputingGivesTheSameBits(t *testing.T) {
	eachModel(t, func(t *testing.T, dir string) {
		kept, recomputed := mustLoad(t, dir, Options{}), mustLoad(t, dir, Options{Recompute: true})
		require.Equal(t, mustBackward(t, kept, fixedBatch(t)), mustBackward(t, recomputed, fixedBatch(t)))
		require.Equal(t, gradients(kept), gradients(recomputed))
	})
}

func TestGradientsAddUp(t *testing.T) {
	m := mustLoad(t, falcon, Options{})
	mustBackward(t, m, randomBatch(m, 150)) // leaves other numbers in all the scratch
	m.ZeroGradients()
	loss := mustBackward(t, m, fixedBatch(t))
	want := gradients(m)
	for _, gradient := range want {
		for i := range gradient {
			gradient[i] *= 2
		}
	}

	heldOut, err := m.Loss(t.Context(), fixedBatch(t))
	require.NoError(t, err)
	require.Equal(t, loss, heldOut)
	require.Equal(t, loss, mustBackward(t, m, fixedBatch(t)))
	require.Equal(t, want, gradients(m))
}

func TestExamplesThatPredictNothingChangeNothing(t *testing.T) {
	plain, padded := mustLoad(t, qwen3Next, Options{}), mustLoad(t, qwen3Next, Options{})
	idle := []Example{{}, {Tokens: []int{4}}, {Tokens: []int{4, 5}, Prompt: 2}}
	batch := slices.Insert(fixedBatch(t), 1, idle...)
	require.Equal(t, mustBackward(t, plain, fixedBatch(t)), mustBackward(t, padded, batch))
	require.Equal(t, gradients(plain), gradients(padded))
}

// With so large a vocabulary the whole batch has logits in two blocks, and each example alone in one.
func TestLossInGroups(t *testing.T) {
	m := resized(t, `"vocab_size": 70001, "initializer_range": 0.3`, Options{})
	batch := randomBatch(m, 36, 36)
	var apart float64
	for _, example := range batch {
		apart += mustBackward(t, m, []Example{example})
	}
	want := gradients(m)

	m.ZeroGradients()
	var together float64
	for range batch {
		together += mustBackward(t, m, batch)
	}
	require.InDelta(t, apart, together, 1e-6)
	for name, got := range gradients(m) {
		requireClose(t, want[name], got, 1e-5, name)
	}
}

func TestFrozenParameters(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a backward pass for each parameter")
	}
	for _, dir := range []string{qwen35, falcon} {
		whole := mustLoad(t, dir, Options{})
		batch := randomBatch(whole, 6, 3)
		loss := mustBackward(t, whole, batch)
		for _, opt := range []Options{{}, {Recompute: true}} {
			m := mustLoad(t, dir, opt)
			for name, want := range gradients(whole) {
				m.Freeze(func(other string) bool { return other != name })
				require.Equal(t, loss, mustBackward(t, m, batch))
				got := gradients(m)
				require.Equal(t, []string{name}, slices.Collect(maps.Keys(got)))
				requireClose(t, want, got[name], 1e-6, name)
			}
		}
	}
}

// A countdown is a context that is cancelled once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

// looks returns how often a backward pass looks at its context, which it does before each of its steps.
func looks(t *testing.T, m *Model, batch []Example) int {
	const plenty = 1 << 30
	ctx := &countdown{Context: t.Context(), left: plenty}
	_, err := m.Backward(ctx, batch)
	require.NoError(t, err)
	return plenty - ctx.left
}

func TestFrozenLayersHaveNoBackwardPass(t *testing.T) {
	m := mustLoad(t, qwen35, Options{})
	all := looks(t, m, fixedBatch(t))
	m.Freeze(func(name string) bool { return !strings.Contains(name, "layers.2.mlp") })
	require.Less(t, looks(t, m, fixedBatch(t)), all/3)
}

func TestCancellingAtAnyMomentLeavesTheGradients(t *testing.T) {
	for _, opt := range []Options{{}, {Recompute: true}, {PassTokens: 1}} {
		m := mustLoad(t, qwen3Next, opt)
		batch := randomBatch(m, 3, 2)
		moments := looks(t, m, batch)
		want := gradients(m)
		for left := range moments {
			_, err := m.Backward(&countdown{Context: t.Context(), left: left}, batch)
			require.ErrorIs(t, err, context.Canceled)
			require.Equal(t, want, gradients(m))
		}

		m.ZeroGradients()
		mustBackward(t, m, batch)
		require.Equal(t, want, gradients(m))
	}
}

func TestBadBatchesLeaveTheGradients(t *testing.T) {
	m := mustLoad(t, qwen3Next, Options{})
	mustBackward(t, m, fixedBatch(t))
	want := gradients(m)
	good := Example{Tokens: []int{1, 2}}
	for message, batch := range map[string][]Example{
		"the batch of 0 examples is empty":      nil,
		"the batch of 2 examples is empty":      {{Tokens: []int{1}}, {Tokens: []int{1, 2}, Prompt: 2}},
		"example 1 has the token 19 at index 2": {good, {Tokens: []int{1, 2, 19}}},
		"example 1 has the token -1 at index 0": {good, {Tokens: []int{-1}}},
		"example 0 has a Prompt of -1":          {{Tokens: good.Tokens, Prompt: -1}},
		"example 0 has a Predicted of length 1": {{Tokens: good.Tokens, Predicted: []bool{true}}},
		"the batch of 1 examples is empty":      {{Tokens: good.Tokens, Predicted: []bool{true, false}}},
		"example 0 has a Prompt of 3":           {{Tokens: good.Tokens, Prompt: 3}},
	} {
		_, err := m.Backward(t.Context(), batch)
		require.ErrorContains(t, err, message)
		require.Equal(t, want, gradients(m))
	}
}

func TestNotFiniteNamesTheParameter(t *testing.T) {
	m := mustLoad(t, qwen3Next, Options{})
	batch := randomBatch(m, 9)
	mustBackward(t, m, batch)
	want := gradients(m)
	requireRefused := func(p Parameter, value float64) {
		data := p.Value.Data()
		defer copy(data, slices.Clone(data))
		for i := range data {
			data[i] = float32(value)
		}
		_, err := m.Backward(t.Context(), batch)
		require.ErrorContains(t, err, p.Name)
		require.Equal(t, want, gradients(m))
	}
	for _, p := range m.Parameters() {
		requireRefused(p, math.NaN())
	}
	requireRefused(find(t, m, "model.norm.weight"), math.MaxFloat32)
}

// The model is large enough for every step to have several tasks.
func TestBitsDoNotDependOnTheWorkers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	run := func(workers int) (float64, snapshot, snapshot) {
		const sizes = `"hidden_size": 130, "intermediate_size": 200, "vocab_size": 300`
		m := resized(t, sizes, Options{Workers: workers})
		loss := mustBackward(t, m, randomBatch(m, 400, 3, 150))
		d := gradients(m)
		mustStep(t, mustAdamW(t, m), 0.01)
		return loss, d, values(m)
	}
	wantLoss, wantGradients, wantValues := run(1)
	loss, gotGradients, gotValues := run(5)
	require.Equal(t, wantLoss, loss)
	require.Equal(t, wantGradients, gotGradients)
	require.Equal(t, wantValues, gotValues)
}
