package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// chatFolder is a tiny Qwen3.5 with random weights and 1,024 positions. Like the real one's, its template
// drops the thinking from earlier answers.
const chatFolder = "../cmd/linattn/testdata/chat"

// A fixture is a model and its tokenizer.
type fixture struct {
	*testing.T
	model     *model.Model
	tokenizer *tokenizer.Tokenizer
}

func load(t *testing.T, dir string) fixture {
	m, err := model.Load(dir, model.Options{Workers: 1})
	require.NoError(t, err)
	tok, err := tokenizer.Load(dir)
	require.NoError(t, err)
	return fixture{T: t, model: m, tokenizer: tok}
}

func (f fixture) start(opt engine.Options) *engine.Engine {
	e, err := engine.New(f.model, f.tokenizer, opt)
	require.NoError(f, err)
	f.Cleanup(e.Close)
	return e
}

// ordinaryTokens is the number of the tokenizer's ids that are not added tokens.
const ordinaryTokens = 456

func randomTokens(seed uint64, length int) (tokens []int) {
	random := rand.New(rand.NewPCG(seed, 1))
	for range length {
		tokens = append(tokens, random.IntN(ordinaryTokens))
	}
	return tokens
}

// exactly returns a greedy request for an answer of some length.
func exactly(length int, prompt []int) engine.Request {
	return engine.Request{Prompt: prompt, Raw: true, MaxTokens: length, Sampling: model.Sampling{MinTokens: length}}
}

// A result is all the events of a stream.
type result struct {
	tokens            []int
	logProbs          []float64
	thinking, content string
	engine.Usage
	end engine.End
	err error
}

func read(stream *engine.Stream) (r result) {
	for event, err := range stream.Events() {
		if event.Token != engine.NoToken {
			r.tokens = append(r.tokens, event.Token)
			r.logProbs = append(r.logProbs, event.LogProb)
		}
		r.thinking += event.Thinking
		r.content += event.Content
		r.Usage, r.end, r.err = event.Usage, event.End, err
	}
	return r
}

func (f fixture) submit(e *engine.Engine, r engine.Request) *engine.Stream {
	f.Helper()
	stream, err := e.Submit(f.Context(), r)
	require.NoError(f, err)
	return stream
}

func (f fixture) finish(stream *engine.Stream) result {
	f.Helper()
	r := read(stream)
	require.NoError(f, r.err)
	return r
}

func (f fixture) ask(e *engine.Engine, r engine.Request) result {
	f.Helper()
	return f.finish(f.submit(e, r))
}

// stepped returns an engine that runs a batch only when the test says so.
func (f fixture) stepped(opt engine.Options) engine.Stepped {
	e, err := engine.NewStepped(f.model, f.tokenizer, opt)
	require.NoError(f, err)
	return e
}

// run takes an engine through all the batches that it can run, and holds it to its budget.
func (f fixture) run(e engine.Stepped) {
	f.Helper()
	for e.Step() {
		stats := e.Stats()
		require.LessOrEqual(f, stats.Memory, stats.Budget)
		require.LessOrEqual(f, e.ModelBytes(), stats.Memory)
	}
}

// askTogether has all the requests reach the scheduler at once. Their answers must fit in their streams.
func (f fixture) askTogether(e engine.Stepped, requests ...engine.Request) (results []result) {
	f.Helper()
	var streams []*engine.Stream
	for _, r := range requests {
		streams = append(streams, f.submit(e.Engine, r))
	}
	f.run(e)
	for _, stream := range streams {
		results = append(results, f.finish(stream))
	}
	return results
}

// generate returns the tokens that the model gives for a request with no engine.
func (f fixture) generate(r engine.Request) (tokens []int) {
	sampling := r.Sampling
	sampling.EndTokens = f.tokenizer.EndTokens()
	for token, err := range f.model.Generate(f.Context(), r.Prompt, f.model.NewStates(1), 0, sampling) {
		require.NoError(f, err)
		tokens = append(tokens, token)
		if len(tokens) == r.MaxTokens {
			break
		}
	}
	return tokens
}

// askAndCheck requires the answer of a model that has no engine, and so no cache.
func (f fixture) askAndCheck(e *engine.Engine, r engine.Request) result {
	f.Helper()
	got := f.ask(e, r)
	require.Equal(f, f.generate(r), got.tokens)
	return got
}

// say returns a message that has a few words so many times.
func say(role, words string, times int) tokenizer.Message {
	return tokenizer.Message{Role: role, Content: strings.Repeat(words+" ", times)}
}

func (f fixture) encode(opt tokenizer.ChatOptions, messages ...tokenizer.Message) []int {
	ids, err := f.tokenizer.EncodeChat(messages, opt)
	require.NoError(f, err)
	return slices.Clip(ids)
}
