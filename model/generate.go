package model

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// Generate runs a prompt after whatever a slot has seen, and then yields one new token after another.
// It stops before an end token, which it does not yield, or when the caller breaks. An error is the
// last thing that it yields, and a slot that reaches [Model.Positions] gives [ErrTooLong].
//
// Whenever a token is yielded, the slot has seen the prompt and all the tokens before that one. So to
// go on after a break, make the last token the next prompt. If the prompt fails or is cancelled, the slot
// is as it was. The prompt needs at least one token, since a slot keeps no logits.
//
// A repetition penalty on a slot that is not empty needs [Sampling.History].
func (m *Model) Generate(
	ctx context.Context, prompt []int, states *States, slot int, s Sampling,
) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		sampler, err := m.beginGeneration(prompt, states, slot, s)
		if err != nil {
			yield(0, named(err))
			return
		}
		logits := tensor.New[float32](1, m.Vocabulary())
		route := pool.Route{From: []int{slot}, To: []int{slot}}
		tokens, step := [][]int{prompt}, []int{0}
		for {
			if err := m.Serve(ctx, logits, tokens, states, route); err != nil {
				yield(0, err)
				return
			}
			token, err := sampler.Next(logits.Data(), states.Len(slot))
			if err != nil {
				yield(0, err)
				return
			}
			if slices.Contains(s.EndTokens, token) || !yield(token, nil) {
				return
			}
			step[0] = token
			tokens[0] = step
		}
	}
}

// beginGeneration makes every check that Serve does not, before the slot is changed.
func (m *Model) beginGeneration(prompt []int, states *States, slot int, s Sampling) (*Sampler, error) {
	if !m.isLoaded() {
		return nil, errNotLoaded
	}
	if len(prompt) == 0 {
		return nil, errors.New("the prompt is empty, want at least one token")
	}
	if err := states.checkSlot(slot); err != nil {
		return nil, err
	}
	if len(s.StopStrings) > 0 {
		return nil, errors.New("StopStrings need the answer's text, so give them to NewStopper and set them to nil")
	}
	sampler, err := newSampler(s, prompt, m.Vocabulary())
	if err != nil {
		return nil, err
	}
	return sampler, sampler.checkPosition(states.Len(slot) + len(prompt))
}
