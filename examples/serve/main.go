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
	"time"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

const (
	heads = 16
	width = 128

	slots      = 17
	systemSlot = slots - 1 // has the state after the system prompt

	// These are numbers of tokens.
	systemPrompt = 200
	longestPiece = 128 // of a prompt in one round, so that other requests are not kept waiting
	draftLength  = 4
)

type request struct {
	slot int // its own
	from int // the slot that its state is in: the system prompt's at first, and then its own

	promptLeft, answerLeft int // tokens
}

type engine struct {
	rng     *rand.Rand
	model   delta.Inputs[float32] // random tokens, and the pool
	output  *tensor.Tensor[float32]
	free    []int // slots
	running []*request
	tokens  int // that have become part of a state
}

func main() {
	const requests = 100
	e := newEngine()
	start := time.Now()
	if err := e.run(requests); err != nil {
		log.Fatal(err)
	}
	rate := float64(e.tokens) / time.Since(start).Seconds()
	fmt.Printf("%d requests, %d tokens, %.0f tokens/s\n", requests, e.tokens, rate)
}

func newEngine() *engine {
	const tokens = slots * longestPiece // the most in one call
	e := &engine{rng: rand.New(rand.NewPCG(1, 2))}
	e.output = tensor.New[float32](1, tokens, heads, width)
	e.model = delta.Inputs[float32]{
		Q:           e.uniform(-1, 1, []int{1, tokens, heads, width}),
		K:           e.uniform(-1, 1, []int{1, tokens, heads, width}),
		V:           e.uniform(-1, 1, []int{1, tokens, heads, width}),
		Beta:        e.uniform(0, 1, []int{1, tokens, heads}),
		G:           e.uniform(-0.1, 0, []int{1, tokens, heads}),
		State:       tensor.New[float32](slots, heads, width, width),
		NormEpsilon: 1e-6,
	}
	for slot := range systemSlot {
		e.free = append(e.free, slot)
	}
	return e
}

func (e *engine) uniform(least, most float32, shape []int) *tensor.Tensor[float32] {
	x := tensor.New[float32](shape...)
	data := x.Data()
	for i := range data {
		data[i] = least + (most-least)*e.rng.Float32()
	}
	return x
}

// run serves some requests to their end, as many at a time as there are slots.
func (e *engine) run(waiting int) error {
	var system batch
	system.add(systemPrompt, pool.None, systemSlot)
	if err := e.updateStates(system); err != nil {
		return err
	}
	for waiting > 0 || len(e.running) > 0 {
		for waiting > 0 && len(e.free) > 0 {
			e.admit()
			waiting--
		}
		if err := e.round(); err != nil {
			return err
		}
		e.retire()
	}
	return nil
}

// admit starts a request in a free slot. It forks from the system prompt's state.
func (e *engine) admit() {
	e.running = append(e.running, &request{
		slot:       e.free[0],
		from:       systemSlot,
		promptLeft: 1 + e.rng.IntN(400),
		answerLeft: 1 + e.rng.IntN(100),
	})
	e.free = e.free[1:]
}

// round gives each request a piece of its prompt, or else a draft of its answer.
func (e *engine) round() error {
	var step, commit batch
	for _, r := range e.running {
		if r.promptLeft > 0 {
			piece := min(r.promptLeft, longestPiece)
			step.add(piece, r.from, r.slot)
			r.from = r.slot
			r.promptLeft -= piece
			e.tokens += piece
			continue
		}
		// Verifying a draft writes no state, since some of its tokens may be rejected.
		step.add(draftLength, r.slot, pool.None)

		// A real engine would count the accepted tokens from the output.
		accepted := min(1+e.rng.IntN(draftLength), r.answerLeft)
		commit.add(accepted, r.slot, r.slot)
		r.answerLeft -= accepted
		e.tokens += accepted
	}
	if err := e.computeOutput(step); err != nil {
		return err
	}
	return e.updateStates(commit)
}

// retire frees the slots of the requests that have finished.
func (e *engine) retire() {
	var unfinished []*request
	for _, r := range e.running {
		if r.answerLeft > 0 {
			unfinished = append(unfinished, r)
		} else {
			e.free = append(e.free, r.slot)
		}
	}
	e.running = unfinished
}

// A batch is the sequences of one call.
type batch struct {
	route  pool.Route
	ends   []int // of each sequence, among the batch's tokens
	tokens int
}

// add appends a sequence, whose state goes from one slot to another.
func (b *batch) add(tokens, from, to int) {
	b.tokens += tokens
	b.ends = append(b.ends, b.tokens)
	b.route.From = append(b.route.From, from)
	b.route.To = append(b.route.To, to)
}

// inputs returns as many of the model's tokens as the batch has.
func (e *engine) inputs(b batch) delta.Inputs[float32] {
	in := e.model
	in.Q = in.Q.Slice(1, 0, b.tokens)
	in.K = in.K.Slice(1, 0, b.tokens)
	in.V = in.V.Slice(1, 0, b.tokens)
	in.Beta = in.Beta.Slice(1, 0, b.tokens)
	in.G = in.G.Slice(1, 0, b.tokens)
	in.Offsets = append([]int{0}, b.ends...)
	return in
}

func (e *engine) computeOutput(b batch) error {
	return delta.Serve(e.output.Slice(1, 0, b.tokens), e.inputs(b), b.route, delta.Options{})
}

// updateStates computes no output, and so needs no queries.
func (e *engine) updateStates(b batch) error {
	in := e.inputs(b)
	in.Q = nil
	return delta.Serve(nil, in, b.route, delta.Options{})
}
