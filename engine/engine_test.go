package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/model"
)

func TestAnswersAreThoseOfGenerate(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{Streams: 3})
	var requests []engine.Request
	for i, length := range []int{1, 2, 15, 16, 17, 18, 64, 65, 66, 300} {
		r := engine.Request{Prompt: randomTokens(uint64(i), length), MaxTokens: 40}
		if i%2 == 1 {
			r.Sampling = model.Sampling{Temperature: 0.8, TopP: 0.9, RepetitionPenalty: 1.1, Seed: uint64(i)}
		}
		requests = append(requests, r)
	}
	for i, got := range f.askTogether(e, requests...) {
		require.Equal(t, f.generate(requests[i]), got.tokens, i)
		require.Equal(t, engine.Usage{PromptTokens: len(requests[i].Prompt), AnswerTokens: len(got.tokens)}, got.Usage)
	}
}
