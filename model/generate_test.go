package model_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// generate returns up to so many tokens after a prompt in slot 0.
func (f fixture) generate(states *model.States, prompt []int, s model.Sampling, limit int) (tokens []int, err error) {
	for token, err := range f.Generate(f.Context(), prompt, states, 0, s) {
		if err != nil {
			return tokens, err
		}
		tokens = append(tokens, token)
		if len(tokens) == limit {
			break
		}
	}
	return tokens, nil
}

// continuation returns up to so many tokens after the fixture's prompt.
func (f fixture) continuation(s model.Sampling, limit int) []int {
	tokens, err := f.generate(f.NewStates(1), f.tokens[:promptTokens], s, limit)
	require.NoError(f, err)
	return tokens
}

func TestGreedyTokensAreThoseOfTransformers(t *testing.T) {
	eachFixture(t, func(f fixture) { require.Equal(f, f.greedy, f.continuation(model.Sampling{}, len(f.greedy))) })
}

func TestGenerationStopsBeforeAnEndToken(t *testing.T) {
	f := open(t, dirOf("qwen3_next"))
	end := f.greedy[4]
	want := f.greedy[:slices.Index(f.greedy, end)]
	require.NotEmpty(t, want)

	states := f.NewStates(1)
	tokens, err := f.generate(states, f.tokens[:promptTokens], model.Sampling{EndTokens: []int{99, end}}, 50)
	require.NoError(t, err)
	require.Equal(t, want, tokens)
	require.Equal(t, promptTokens+len(want), states.Len(0))
}

func TestASeedSettlesTheTokensAcrossBreaks(t *testing.T) {
	f := open(t, dirOf("granite"))
	s := model.Sampling{Temperature: 2, Seed: 7}
	want := f.continuation(s, 20)

	states := f.NewStates(1)
	first, err := f.generate(states, f.tokens[:promptTokens], s, 8)
	require.NoError(t, err)
	require.Equal(t, promptTokens+7, states.Len(0))
	rest, err := f.generate(states, first[7:], s, 12)
	require.NoError(t, err)
	require.Equal(t, want, append(first, rest...))

	s.Seed++
	require.NotEqual(t, want, f.continuation(s, 20))
}

func TestALargePresencePenaltyRepeatsNoToken(t *testing.T) {
	f := open(t, dirOf("mamba2"))
	tokens := f.continuation(model.Sampling{PresencePenalty: 1000}, f.Vocabulary())
	require.Equal(t, f.greedy[0], tokens[0])
	slices.Sort(tokens)
	require.Len(t, slices.Compact(tokens), f.Vocabulary())
}

func TestGenerationEndsWithItsError(t *testing.T) {
	f := open(t, copyOf(t, "granite").Add(`"max_position_embeddings": 9`).Dir)
	states := f.NewStates(1)
	for _, s := range []model.Sampling{
		{Temperature: -1}, {Temperature: math.NaN()}, {TopK: -1}, {TopP: 1.5}, {PresencePenalty: math.Inf(1)},
		{MinP: 2}, {RepetitionPenalty: -1}, {FrequencyPenalty: math.NaN()}, {NoRepeatNGram: -1}, {MinTokens: -1},
		{Bias: map[int]float64{-1: 1}}, {Bias: map[int]float64{1: math.Inf(1)}},
	} {
		_, err := f.generate(states, []int{1}, s, 1)
		require.ErrorIs(t, err, gla.ErrOption)
	}
	_, err := f.generate(states, nil, model.Sampling{}, 1)
	require.ErrorContains(t, err, "the prompt is empty")
	_, err = f.generate(states, []int{1}, model.Sampling{StopStrings: []string{"."}}, 1)
	require.ErrorContains(t, err, "give them to NewStopper")
	_, err = f.generate(f.NewStates(0), []int{1}, model.Sampling{}, 1)
	require.ErrorIs(t, err, pool.ErrRoute)

	tokens, err := f.generate(states, f.tokens[:promptTokens], model.Sampling{}, 50)
	require.ErrorIs(t, err, model.ErrTooLong)
	require.Equal(t, f.greedy[:3], tokens)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range f.Generate(ctx, []int{1}, f.NewStates(1), 0, model.Sampling{}) {
		errs = append(errs, err)
		cancel()
	}
	require.Len(t, errs, 2)
	require.ErrorIs(t, errs[1], context.Canceled)
}

func TestSamplerMakesTheDrawsOfGenerate(t *testing.T) {
	f := open(t, dirOf("granite"))
	s := model.Sampling{Temperature: 2, TopK: 12, MinP: 0.1, RepetitionPenalty: 1.5, FrequencyPenalty: 0.2, Seed: 3}
	want := f.continuation(s, 20)

	next := f.tokens[:promptTokens]
	sampler, err := f.NewSampler(s, next)
	require.NoError(t, err)
	states, logits := f.NewStates(1), tensor.New[float32](1, f.Vocabulary())
	for _, wantToken := range want {
		require.NoError(t, f.Serve(t.Context(), logits, [][]int{next}, states, between(0, 0)))
		row := slices.Clone(logits.Data())
		token, err := sampler.Next(logits.Data(), states.Len(0))
		require.NoError(t, err)
		require.Equal(t, wantToken, token)
		require.Equal(t, row, logits.Data())
		next = []int{token}
	}
}

func TestRepetitionPenaltyNeedsTheHistory(t *testing.T) {
	f := open(t, dirOf("granite"))
	s := model.Sampling{RepetitionPenalty: 3}
	want := f.continuation(s, 10)
	require.NotEqual(t, f.continuation(model.Sampling{}, 10), want)

	history, prompt := f.tokens[:5], f.tokens[5:promptTokens]
	states := f.NewStates(1)
	require.NoError(t, f.Serve(t.Context(), nil, [][]int{history}, states, between(none, 0)))
	_, err := f.generate(states, prompt, s, 10)
	require.ErrorContains(t, err, "set Sampling.History")
	require.Equal(t, len(history), states.Len(0))

	s.History = history
	tokens, err := f.generate(states, prompt, s, 10)
	require.NoError(t, err)
	require.Equal(t, want, tokens)
}
