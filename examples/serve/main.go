// Serve is a small serving engine for one Gated DeltaNet layer: go run ./examples/serve
//
// Requests share a system prompt, whose state is cached. Each round is one call that
// prefills some requests and verifies the drafts of others, and one that commits the
// tokens that were accepted. Random vectors stand in for the rest of the model.
package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

const (
	heads, width = 16, 128
	slots        = 17  // the last has the system prompt
	systemPrompt = 200 // tokens
	longestPiece = 128 // of a prompt in one round, so that others are not kept waiting
	draft        = 4   // tokens
)

type request struct {
	from, slot     int // its state is in from, until it has written its own slot
	prompt, answer int // tokens still to come
}

type engine struct {
	random  *rand.Rand
	model   delta.Inputs[float32] // random tokens, and the pool
	output  *tensor.Tensor[float32]
	free    []int
	running []*request
	tokens  int // that have become part of a state
}

func main() {
	e := newEngine()
	start := time.Now()
	if err := e.run(100); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("100 requests, %d tokens, %.0f tokens/s\n", e.tokens, float64(e.tokens)/time.Since(start).Seconds())
}

func newEngine() *engine {
	const tokens = slots * longestPiece
	e := &engine{random: rand.New(rand.NewPCG(1, 2)), output: tensor.New[float32](1, tokens, heads, width)}
	uniform := func(lo, hi float32, shape ...int) *tensor.Tensor[float32] {
		t := tensor.New[float32](shape...)
		for i := range t.Data() {
			t.Data()[i] = lo + (hi-lo)*e.random.Float32()
		}
		return t
	}
	vectors := func() *tensor.Tensor[float32] { return uniform(-1, 1, e.output.Shape()...) }
	e.model = delta.Inputs[float32]{
		Q: vectors(), K: vectors(), V: vectors(), Beta: uniform(0, 1, 1, tokens, heads), G: uniform(-0.1, 0, 1, tokens, heads),
		State: tensor.New[float32](slots, heads, width, width), NormEpsilon: 1e-6,
	}
	for slot := range slots - 1 {
		e.free = append(e.free, slot)
	}
	return e
}

// run serves some requests to their end, as many at a time as there are slots.
func (e *engine) run(requests int) error {
	var cache batch
	cache.add(systemPrompt, pool.None, slots-1)
	err := e.serve(cache, false)
	for err == nil && requests+len(e.running) > 0 {
		for ; requests > 0 && len(e.free) > 0; requests, e.free = requests-1, e.free[1:] {
			e.running = append(e.running, &request{slots - 1, e.free[0], 1 + e.random.IntN(400), 1 + e.random.IntN(100)})
		}
		err = e.round()
	}
	return err
}

func (e *engine) round() error {
	var step, commit batch
	for _, r := range e.running {
		if r.prompt > 0 {
			n := min(r.prompt, longestPiece)
			step.add(n, r.from, r.slot)
			r.from, r.prompt, e.tokens = r.slot, r.prompt-n, e.tokens+n
			continue
		}
		// A real engine would count the accepted tokens from the output.
		step.add(draft, r.slot, pool.None)
		n := min(1+e.random.IntN(draft), r.answer)
		commit.add(n, r.slot, r.slot)
		r.answer, e.tokens = r.answer-n, e.tokens+n
	}
	if err := e.serve(step, true); err != nil {
		return err
	}
	e.running = slices.DeleteFunc(e.running, func(r *request) bool {
		if r.answer == 0 {
			e.free = append(e.free, r.slot)
		}
		return r.answer == 0
	})
	return e.serve(commit, false)
}

// A batch is the sequences of one call.
type batch struct {
	pool.Route
	ends   []int
	tokens int
}

func (b *batch) add(tokens, from, to int) {
	b.tokens += tokens
	b.ends, b.From, b.To = append(b.ends, b.tokens), append(b.From, from), append(b.To, to)
}

func (e *engine) serve(b batch, withOutput bool) error {
	in, o := e.model, e.output
	for _, t := range []**tensor.Tensor[float32]{&in.Q, &in.K, &in.V, &in.Beta, &in.G, &o} {
		*t = (*t).Slice(1, 0, b.tokens)
	}
	if in.Offsets = append([]int{0}, b.ends...); !withOutput {
		o, in.Q = nil, nil
	}
	return delta.Serve(o, in, b.Route, delta.Options{})
}
