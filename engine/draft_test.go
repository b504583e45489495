package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/model"
)

// repetitive returns a request whose answer is mostly one token, so that some drafts are right and some are not.
func repetitive(seed uint64) engine.Request {
	sampling := model.Sampling{Temperature: 1, Seed: seed, Bias: map[int]float64{7: 12}, MinTokens: 200}
	return engine.Request{Prompt: randomTokens(seed, 20), MaxTokens: 200, LogProbs: true, Sampling: sampling}
}

func TestASeedGivesTheSameDrawsWithDraftsAndWithout(t *testing.T) {
	f := load(t, chatFolder)
	requests := []engine.Request{repetitive(1), repetitive(2), repetitive(3)}
	requests[1].Sampling.FrequencyPenalty = 0.005
	requests[2].Sampling.RepetitionPenalty = 1.02
	plain := f.stepped(engine.Options{NoDrafts: true})
	want := f.askTogether(plain, requests...)
	require.Zero(t, plain.Stats().DraftedTokens)

	for _, streams := range []int{1, 3, 16} {
		e := f.stepped(engine.Options{Streams: streams})
		for i, got := range f.askTogether(e, requests...) {
			require.Equal(t, want[i].tokens, got.tokens)
			require.InDeltaSlice(t, want[i].logProbs, got.logProbs, 1e-4)
		}
		stats := e.Stats()
		require.EqualValues(t, 600, stats.AnswerTokens)
		require.Greater(t, stats.AcceptedTokens, int64(50))
		require.Less(t, stats.AcceptedTokens, stats.DraftedTokens)
	}
}

func TestDraftsSaveBatchesAndStopAtTheEnd(t *testing.T) {
	f := load(t, chatFolder)
	r := repetitive(1)
	r.Sampling.Bias[7] = 100
	e := f.start(engine.Options{})
	require.Len(t, f.askAndCheck(e, r).tokens, 200)
	require.Less(t, e.Stats().Batches, int64(50))

	letter := string(f.tokenizer.TokenBytes(7))
	for length := 30; length < 40; length++ {
		r.Sampling.StopStrings = []string{strings.Repeat(letter, length)}
		got := f.ask(e, r)
		require.Len(t, got.tokens, length)
		require.Equal(t, engine.AtStopString, got.end)
	}
}

// The prompt has only eight distinct tokens, so there is always a match. But the answer is random.
func TestDraftsStopWhileTheyDoNotPay(t *testing.T) {
	f := load(t, chatFolder)
	r := exactly(400, randomTokens(1, 600))
	r.Sampling.Temperature = 100
	r.Sampling.Bias = map[int]float64{}
	for i := range r.Prompt {
		r.Prompt[i] %= 8
		r.Sampling.Bias[r.Prompt[i]] = 1e4
	}
	e := f.start(engine.Options{})
	f.ask(e, r)
	require.Less(t, e.Stats().DraftedTokens, int64(40))
}
