package engine_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
	"github.com/linattn/linattn/tokenizer"
)

// saying returns a request in a chat that makes the model say a text, none of whose tokens may come twice.
// The prompt opens the thinking.
func (f fixture) saying(text string, stopStrings ...string) engine.Request {
	tokens := f.tokenizer.EncodeContinuation(text)
	sampling := model.Sampling{Bias: map[int]float64{}, PresencePenalty: 1e5, StopStrings: stopStrings}
	for i, token := range tokens {
		sampling.Bias[token] = float64(100 * (len(tokens) - i))
	}
	require.Len(f, sampling.Bias, len(tokens))
	thinking := tokenizer.ChatOptions{Variables: map[string]any{"enable_thinking": true}}
	return engine.Request{Prompt: f.encode(thinking, say("user", "Hi", 1)), Sampling: sampling, MaxTokens: len(tokens)}
}

func TestTextGoesToItsOwnField(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{})
	raw := f.saying("1</think>2")
	raw.Raw = true
	for name, c := range map[string]struct {
		request           engine.Request
		thinking, content string
		end               engine.End
	}{
		"whole":                       {f.saying("12</think>34<|im_end|>"), "12", "34", engine.AtEndToken},
		"raw":                         {raw, "", "1</think>2", engine.AtLimit},
		"unfinished thinking":         {f.saying("123"), "123", "", engine.AtLimit},
		"held-back start of a tag":    {f.saying("12</"), "12</", "", engine.AtLimit},
		"stop string":                 {f.saying("1</think>23456", "345"), "1", "2", engine.AtStopString},
		"stop string in the thinking": {f.saying("12</think>3", "12"), "12", "3", engine.AtLimit},
		"start of a stop string":      {f.saying("1</think>234<|im_end|>", "345"), "1", "234", engine.AtEndToken},
	} {
		got := f.ask(e, c.request)
		require.Equal(t, []any{c.thinking, c.content, c.end}, []any{got.thinking, got.content, got.end}, name)
	}
}

func TestLogProbsAreTheModelsOwn(t *testing.T) {
	f := load(t, chatFolder)
	r := repetitive(1)
	r.MaxTokens = 30
	r.TopLogProbs = 3
	tokens := slices.Clone(r.Prompt)
	logits := tensor.New[float32](1, f.model.Vocabulary())
	alone := pool.Route{From: []int{pool.None}, To: []int{pool.None}}
	for event, err := range f.submit(f.start(engine.Options{}), r).Events() {
		require.NoError(t, err)
		if event.End != 0 {
			break
		}
		require.NoError(t, f.model.Serve(t.Context(), logits, [][]int{tokens}, f.model.NewStates(0), alone))
		want := logits.Data()
		model.LogSoftmax(want)
		require.InDelta(t, want[event.Token], event.LogProb, 1e-4)
		require.Len(t, event.Likeliest, 3)
		for i, token := range model.Likeliest(want, 3) {
			require.Equal(t, token, event.Likeliest[i].Token)
			require.InDelta(t, want[token], event.Likeliest[i].LogProb, 1e-4)
		}
		tokens = append(tokens, event.Token)
	}
	require.Len(t, tokens, len(r.Prompt)+30)
}

func TestAStalledReaderHoldsNoSlotAndMissesNothing(t *testing.T) {
	f := load(t, chatFolder)
	synctest.Test(t, func(t *testing.T) {
		f.T = t
		e := f.start(engine.Options{Streams: 1})
		r := repetitive(1)
		r.MaxTokens, r.Sampling.MinTokens = 700, 700
		stalled := f.submit(e, r)
		synctest.Wait()
		stats := e.Stats()
		require.Equal(t, []int{0, 1}, []int{stats.Running, stats.Waiting})
		require.LessOrEqual(t, stats.AnswerTokens, int64(256))

		f.askAndCheck(e, exactly(10, []int{1}))
		require.Equal(t, f.generate(r), f.finish(stalled).tokens)
	})
}

func TestLeavingAStreamCancelsItsRequest(t *testing.T) {
	f := load(t, chatFolder)
	synctest.Test(t, func(t *testing.T) {
		f.T = t
		e := f.start(engine.Options{})
		stream := f.submit(e, exactly(1000, []int{1}))
		synctest.Wait() // The scheduler is now asleep, and must be woken.
		for range stream.Events() {
			break
		}
		synctest.Wait()
		require.EqualValues(t, 1, e.Stats().Cancelled)
		require.Zero(t, e.Stats().Waiting)
	})
}
