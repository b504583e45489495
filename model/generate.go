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
func (m *Model) Generate(
	ctx context.Context, prompt []int, states *States, slot int, s Sampling,
) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		if err := checkGeneration(prompt, states, slot, s); err != nil {
			yield(0, named(err))
			return
		}
		sampler := newSampler(s)
		logits := tensor.New[float32](1, m.Vocabulary())
		route := pool.Route{From: []int{slot}, To: []int{slot}}
		tokens, step := [][]int{prompt}, []int{0}
		for {
			if err := m.Serve(ctx, logits, tokens, states, route); err != nil {
				yield(0, err)
				return
			}
			token, err := sampler.next(logits.Data(), states.Len(slot))
			if err != nil {
				yield(0, named(err))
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

func checkGeneration(prompt []int, states *States, slot int, s Sampling) error {
	if len(prompt) == 0 {
		return errors.New("the prompt is empty, want at least one token")
	}
	if err := states.checkSlot(slot); err != nil {
		return err
	}
	return s.Check()
}
