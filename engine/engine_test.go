package engine_test

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

func TestAnswersAreThoseOfGenerate(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(engine.Options{Streams: 3})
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

func TestBitsDoNotDependOnOtherRequestsOrOnHitsAtBoundaries(t *testing.T) {
	f := load(t, chatFolder)
	var requests []engine.Request
	for i := range 6 {
		question := say("user", fmt.Sprint("Why ", i), 10*i+1)
		r := exactly(20, f.encode(tokenizer.ChatOptions{}, say("system", "Be brief.", 15), question))
		r.LogProbs = true
		requests = append(requests, r)
	}
	opt := engine.Options{Streams: 4, NoDrafts: true}
	for i, got := range f.askTogether(f.stepped(opt), requests...) {
		require.Equal(t, i > 0, got.CachedTokens > 0)
		require.Equal(t, f.ask(f.start(opt), requests[i]).logProbs, got.logProbs)
	}
}

func TestALongPromptHoldsUpNeitherStreamsNorShortPrompts(t *testing.T) {
	f := load(t, chatFolder)
	e := f.stepped(engine.Options{NoDrafts: true})
	flowing := f.submit(e.Engine, exactly(100, randomTokens(1, 1)))
	e.Step()
	long := f.submit(e.Engine, exactly(1, randomTokens(2, 1000)))
	f.submit(e.Engine, exactly(1, randomTokens(3, 1000)))
	for range 5 {
		seen, tokens := e.Seen(), flowing.Backlog()
		e.Step()
		require.Equal(t, 48+1, e.Seen()-seen)
		require.Equal(t, tokens+1, flowing.Backlog())
	}

	short := f.submit(e.Engine, exactly(1, randomTokens(4, 30)))
	for range 6 {
		e.Step()
	}
	require.Equal(t, 1, short.Backlog())
	require.Zero(t, long.Backlog())
}

func TestBadRequestsAreRefused(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{})
	prompt := []int{1, 2}
	bad := map[string]engine.Request{
		"the prompt is empty":   {},
		"token 1 of the prompt": {Prompt: []int{1, f.model.Vocabulary()}},
		"token 0 of the prompt": {Prompt: []int{-1}},
		"MaxTokens":             {Prompt: prompt, MaxTokens: -1},
		"TopLogProbs":           {Prompt: prompt, TopLogProbs: 21},
		"History":               {Prompt: prompt, Sampling: model.Sampling{History: prompt}},
		"temperature":           {Prompt: prompt, Sampling: model.Sampling{Temperature: math.NaN()}},
		"stop string":           {Prompt: prompt, Sampling: model.Sampling{StopStrings: []string{""}}},
	}
	for cause, r := range bad {
		_, err := e.Submit(t.Context(), r)
		require.ErrorIs(t, err, engine.ErrRequest)
		require.ErrorContains(t, err, cause)
	}
	_, err := e.Submit(t.Context(), engine.Request{Prompt: make([]int, 1024)})
	require.ErrorIs(t, err, engine.ErrTooLong)
	require.ErrorContains(t, err, "1024 positions")
	require.EqualValues(t, len(bad)+1, e.Stats().Refused)

	longest := f.ask(e, exactly(5, make([]int, 1023)))
	require.Len(t, longest.tokens, 1)
	require.Equal(t, engine.AtLimit, longest.end)
}

func TestBadOptionsAreRefused(t *testing.T) {
	f := load(t, chatFolder)
	for _, opt := range []engine.Options{{Memory: -1}, {Streams: -1}, {Streams: 1 << 20}, {Queue: -1}, {Memory: 1000}} {
		_, err := engine.New(f.model, f.tokenizer, opt)
		require.Error(t, err, "%+v", opt)
	}
	_, err := engine.New(nil, f.tokenizer, engine.Options{})
	require.ErrorContains(t, err, "nil or zero")
}

func TestARequestFailsAlone(t *testing.T) {
	// The first norm has a huge weight for the last channel, which is 0 in all but the last token.
	const embedding, overflowing = "model.embed_tokens.weight", 511
	edited := folder.CopyOf(t, chatFolder).SetLast("model.layers.0.input_layernorm.weight", 3e38)
	weights, err := safetensors.Load[float32](edited.Tensor(embedding))
	require.NoError(t, err)
	for row := range slices.Chunk(weights.Data(), weights.Dim(1)) {
		row[len(row)-1] = 0
	}
	f := load(t, edited.Set(embedding, safetensors.FromTensor(weights)).SetLast(embedding, 100).Dir)

	everyToken := map[int]float64{}
	for token := range f.model.Vocabulary() {
		everyToken[token] = math.Inf(-1)
	}
	e := f.stepped(engine.Options{})
	failing := map[string]*engine.Stream{"panic": f.submit(e.Engine, exactly(50, []int{1}))}
	good := repetitive(1)
	stream := f.submit(e.Engine, good)
	for range 20 {
		e.Step()
	}

	e.BreakOldest()
	failing["overflow"] = f.submit(e.Engine, exactly(5, []int{1, overflowing, 2}))
	speechless := engine.Request{Prompt: []int{1}, Sampling: model.Sampling{Bias: everyToken}}
	failing["ruled out"] = f.submit(e.Engine, speechless)
	f.run(e)
	for cause, stream := range failing {
		require.ErrorContains(t, read(stream).err, cause, cause)
	}
	require.Equal(t, f.generate(good), f.finish(stream).tokens)
	require.EqualValues(t, len(failing), e.Stats().Failed)
	require.Zero(t, e.Stats().Running)
}

func TestShutdownLetsAcceptedRequestsFinish(t *testing.T) {
	f := load(t, chatFolder)
	e := f.start(engine.Options{Streams: 1})
	r := exactly(30, randomTokens(1, 100))
	streams := []*engine.Stream{f.submit(e, r), f.submit(e, r), f.submit(e, r)}
	require.NoError(t, e.Shutdown(t.Context()))
	for _, stream := range streams {
		require.Len(t, f.finish(stream).tokens, 30)
	}
	_, err := e.Submit(t.Context(), r)
	require.ErrorIs(t, err, engine.ErrClosed)
}

func TestShutdownDoesNotWaitForEverForAReader(t *testing.T) {
	f := load(t, chatFolder)
	synctest.Test(t, func(t *testing.T) {
		f.T = t
		e := f.start(engine.Options{})
		stream := f.submit(e, exactly(500, []int{1}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, e.Shutdown(ctx), context.DeadlineExceeded)
		require.ErrorIs(t, read(stream).err, engine.ErrClosed)
	})
}

// These have no keys and values, no recurrent state, a carry between layers, and experts.
func TestOtherKindsOfModel(t *testing.T) {
	f := load(t, chatFolder)
	for _, name := range []string{"mamba2", "llama", "rwkv7-hybrid", "kimi_linear"} {
		var err error
		f.model, err = model.Load(filepath.Join("../model/testdata", name), model.Options{})
		require.NoError(t, err)
		e := f.start(engine.Options{})
		r := exactly(40, slices.Repeat([]int{3, 1, 4, 1, 5}, 4))
		r.Sampling.Temperature = 1
		r.Sampling.Bias = map[int]float64{1: 7}
		f.askAndCheck(e, r)
		require.Equal(t, 19, f.askAndCheck(e, r).CachedTokens, name)
		require.NotZero(t, e.Stats().AcceptedTokens, name)
	}
}
