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
	} {
		_, err := f.generate(states, []int{1}, s, 1)
		require.ErrorIs(t, err, gla.ErrOption)
	}
	_, err := f.generate(states, nil, model.Sampling{}, 1)
	require.ErrorContains(t, err, "the prompt is empty")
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

func TestReadSampling(t *testing.T) {
	withFile := func(text string) string { return copyOf(t, "qwen3_5").Write("generation_config.json", text).Dir }
	const sampled = `{"do_sample": true, "temperature": 0.6, "top_k": 20, "top_p": 0.9, "presence_penalty": 1.5}`
	const oneEnd = `{"do_sample": true, "eos_token_id": 5}`
	const greedy = `{"temperature": 0.6, "eos_token_id": [9, 4]}`
	const likeliest = `{"do_sample": true, "top_p": 0}`
	for dir, want := range map[string]model.Sampling{
		dirOf("qwen3_5"):  {TopK: 50, TopP: 1, EndTokens: []int{2, 9}},
		withFile(sampled): {Temperature: 0.6, TopK: 20, TopP: 0.9, PresencePenalty: 1.5, EndTokens: []int{2, 9}},

		withFile(oneEnd): {Temperature: 1, TopK: 50, TopP: 1, EndTokens: []int{2, 5, 9}},
		withFile(greedy): {TopK: 50, TopP: 1, EndTokens: []int{2, 4, 9}},

		withFile(likeliest): {Temperature: 1, TopK: 1, EndTokens: []int{2, 9}},
	} {
		s, err := model.ReadSampling(dir, 9)
		require.NoError(t, err)
		require.Equal(t, want, s)
	}
	for text, want := range map[string]string{
		`{"repetition_penalty": 1.1}`: "generation_config.json: repetition_penalty is 1.1",
		`{"min_p": 0.1}`:              "min_p is 0.1",
		`{"suppress_tokens": [1]}`:    "suppress_tokens is [1]",
		`{"top_p": 2}`:                "top-p is 2",
		`{"eos_token_id": "x"}`:       `eos_token_id is "x"`,
		`{`:                           "generation_config.json",
	} {
		_, err := model.ReadSampling(withFile(text))
		require.ErrorContains(t, err, want)
	}
}
