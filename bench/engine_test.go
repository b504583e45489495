package bench

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/test/tokentest"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tokenizer"
)

var (
	chatFlag   = flag.String("chat", "", "the folder of a trained chat model, for BenchmarkEngineDrafts")
	promptFlag = flag.Int("prompt", 8000, "the tokens of the long prompt in BenchmarkEngineStall")
)

// A client sends requests to an engine.
type client struct {
	b *testing.B
	*engine.Engine
}

func startEngine(b *testing.B, m *model.Model, t *tokenizer.Tokenizer, opt engine.Options) client {
	e, err := engine.New(m, t, opt)
	must(b, err)
	b.Cleanup(e.Close)
	return client{b: b, Engine: e}
}

// randomEngine makes no drafts, since a random model repeats itself, and they would flatter it.
func (l language) randomEngine() client {
	bytes, _ := tokentest.New(l.b, "", nil, nil)
	return startEngine(l.b, l.Model, bytes, engine.Options{NoDrafts: true})
}

// submit gives each request a salt of its own, so that none hits the cache.
func (c client) submit(ctx context.Context, r engine.Request) *engine.Stream {
	r.Salt = fmt.Sprint(c.Stats().Requests)
	stream, err := c.Submit(ctx, r)
	must(c.b, err)
	return stream
}

// answering returns runs in which so many copies of a request arrive together, and are read to their ends.
func (c client) answering(copies int, r engine.Request) workload {
	tokens := float64(copies * r.MaxTokens)
	return workload{tokens: tokens, flops: tokens * qwenFlops, workers: runtime.GOMAXPROCS(0), run: func() {
		var streams []*engine.Stream
		for range copies {
			streams = append(streams, c.submit(c.b.Context(), r))
		}
		for _, stream := range streams {
			for _, err := range stream.Events() {
				must(c.b, err)
			}
		}
	}}
}

const answerTokens = 48

// eachSampling has requests with a prompt of one token, whose answers take only steps. Random weights make
// the logits flat, which is the hardest case for top-p.
func eachSampling(b *testing.B, run func(*testing.B, engine.Request)) {
	for _, c := range samplings {
		c.sampling.MinTokens = answerTokens
		r := engine.Request{Prompt: []int{1}, Raw: true, Sampling: c.sampling, MaxTokens: answerTokens}
		b.Run(c.name, func(b *testing.B) { run(b, r) })
	}
}

// BenchmarkEngineStream divides the time of a whole request by that of as many bare steps, with Int8.
func BenchmarkEngineStream(b *testing.B) {
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 1)
	c := l.randomEngine()
	steps := l.serving(1, inPlace([]int{0})).repeated(answerTokens)
	fromStart := steps.beside(func() {
		must(b, l.states.Free(0))
		steps.run()
	})
	eachSampling(b, func(b *testing.B, r engine.Request) { compare(b, c.answering(1, r), fromStart) })
}

// BenchmarkEngineEight divides the tokens per second of eight streams by those of one, with Int8. The case
// "bare" has the model's steps alone, which no engine can beat.
func BenchmarkEngineEight(b *testing.B) {
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 9)
	c := l.randomEngine()
	b.Run("bare", func(b *testing.B) { compare(b, l.stepping(1, 8), l.stepping(1, 0, 1, 2, 3, 4, 5, 6, 7)) })
	eachSampling(b, func(b *testing.B, r engine.Request) { compare(b, c.answering(1, r), c.answering(8, r)) })
}

// BenchmarkEngineStall has a long prompt arrive while a stream flows, with Int8. Its ratio divides the stream's
// longest wait by the time that 128 tokens take in a bare prefill of that prompt. Its slowdown divides the time
// until the prompt's answer by that of the whole bare prefill.
func BenchmarkEngineStall(b *testing.B) {
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 1)
	c := l.randomEngine()
	bare := l.serving(*promptFlag, pool.Route{From: []int{pool.None}, To: []int{0}})
	long := engine.Request{Prompt: make([]int, *promptFlag), Raw: true, MaxTokens: 1}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range long.Prompt {
		long.Prompt[i] = l.Vocabulary()/2 + random.IntN(l.Vocabulary()/2) // None of these is special.
	}

	var prefill, served, stall stopwatch
	for b.Loop() {
		prefill.time(bare.run)
		longest := c.longestWaitDuring(func() { served.time(c.answering(1, long).run) })
		stall.note(longest)
	}
	b.ReportMetric(stall.best.Seconds()*1e3, "stall-ms")
	b.ReportMetric(stall.best.Seconds()/(prefill.best.Seconds()*128/bare.tokens), "ratio")
	b.ReportMetric(served.best.Seconds()/prefill.best.Seconds(), "slowdown")
}

// longestWaitDuring returns the longest time between two tokens of a stream that flows while a function runs.
func (c client) longestWaitDuring(run func()) (longest time.Duration) {
	ctx, cancel := context.WithCancel(c.b.Context())
	defer cancel()
	endless := engine.Request{Prompt: []int{1}, Raw: true, Sampling: model.Sampling{MinTokens: c.MaxLength()}}
	var latest time.Time
	for range c.submit(ctx, endless).Events() {
		if latest.IsZero() {
			go func() {
				defer cancel()
				run()
			}()
		} else {
			longest = max(longest, time.Since(latest))
		}
		latest = time.Now()
	}
	return longest
}

const (
	passage = `The harbour master kept a ledger of every ship that came in before the winter storms. ` +
		`On the ninth of November she counted eleven trawlers, two ferries and a barge loaded with salt. ` +
		`The barge had lost its rudder near the lighthouse, and a tug brought it in at dusk. ` +
		`Its crew slept in the customs house, where the stove had been lit for the first time that year. ` +
		`By morning the wind had turned, and nobody left the harbour for another six days.`

	program = "def mean(values):\n    total = 0\n    for value in values:\n        total += value\n" +
		"    return total / len(values)\n\n\ndef spread(values):\n    centre = mean(values)\n" +
		"    return mean([(value - centre) ** 2 for value in values]) ** 0.5\n"
)

// The first two of these copy from their prompts.
var draftTasks = []struct{ name, prompt string }{
	{"copy", "Repeat this text word for word.\n\n" + passage},
	{"edit", "Rename `values` to `numbers` in this code.\n\n```python\n" + program + "```"},
	{"summary", passage + "\n\nWhat does this tell us about life in the town?"},
	{"story", "Write a story about a fox who learns to sail."},
	{"facts", "Why is the sky blue?"},
	{"code", "Write a Python class for a queue with a limited size."},
}

// BenchmarkEngineDrafts divides the time of a greedy answer without drafts by that with them. The prompt
// is in the cache. It also reports the batches and the drafted tokens for each token of the answer.
func BenchmarkEngineDrafts(b *testing.B) {
	if *chatFlag == "" {
		b.Skip("there is no -chat")
	}
	tok, err := tokenizer.Load(*chatFlag)
	must(b, err)
	eachPrecision(b, func(b *testing.B, p nn.Precision) {
		l := loadLanguage(b, *chatFlag, p, 0)
		plain := startEngine(b, l.Model, tok, engine.Options{NoDrafts: true})
		drafting := startEngine(b, l.Model, tok, engine.Options{})
		for _, task := range draftTasks {
			chat := []tokenizer.Message{{Role: "user", Content: task.prompt}}
			prompt, err := tok.EncodeChat(chat, tokenizer.ChatOptions{})
			must(b, err)
			r := engine.Request{Prompt: prompt, MaxTokens: 128}
			b.Run(task.name, func(b *testing.B) { compareDrafts(b, plain.repeating(r), drafting, r) })
		}
	})
}

func compareDrafts(b *testing.B, plain workload, drafting client, r engine.Request) {
	drafted := drafting.repeating(r)
	before := drafting.Stats()
	compare(b, plain, drafted)
	after := drafting.Stats()
	tokens := float64(after.AnswerTokens - before.AnswerTokens)
	b.ReportMetric(float64(after.Batches-before.Batches)/tokens, "batches/token")
	b.ReportMetric(float64(after.DraftedTokens-before.DraftedTokens)/tokens, "drafted/token")
}

// repeating answers a request once, which caches its prompt, and returns runs that answer it again.
func (c client) repeating(r engine.Request) workload {
	var usage engine.Usage
	run := func() {
		stream, err := c.Submit(c.b.Context(), r)
		must(c.b, err)
		for event, err := range stream.Events() {
			must(c.b, err)
			usage = event.Usage
		}
	}
	run()
	tokens := float64(usage.AnswerTokens)
	return workload{run: run, tokens: tokens, flops: tokens, workers: runtime.GOMAXPROCS(0)}
}
