package model

import (
	"context"
	"errors"
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// These errors are about one sequence, so they come inside a [pool.SequenceError].
var (
	// ErrToken is wrapped by the error for a token outside the vocabulary.
	ErrToken = errors.New("bad token")

	// ErrTooLong is wrapped by the error for a sequence that would pass [Model.Positions].
	ErrTooLong = errors.New("sequence too long")
)

// Serve runs each sequence's new tokens, and updates the states as the route says. Prefills, steps,
// forks and snapshots can share a call.
//
// logits is [sequences,vocabulary], for the last token of each sequence, or nil. A sequence with no
// tokens only copies a slot, and its row is left as it is.
//
// Serve looks at the context on entry. A short call, with up to 256 tokens or with nothing but
// steps, then runs to its end. A longer one works on 256 tokens at a time, so its scratch does not grow,
// and it looks at the context before each block of each layer. After any error every slot is as it was,
// though after a cancellation some logits may have been written.
func (m *Model) Serve(
	ctx context.Context, logits *tensor.Tensor[float32], tokens [][]int, states *States, route pool.Route,
) error {
	out, err := m.bindLogits(logits, "[sequences vocabulary]", len(tokens))
	if err != nil {
		return named(err)
	}
	return named(m.serve(ctx, request{lastLogits: out, tokens: tokens, route: route}, states))
}

// ServeAll is [Model.Serve] with a row of logits for every token, in the order of the sequences.
// That scores a text, or verifies a draft.
func (m *Model) ServeAll(
	ctx context.Context, logits *tensor.Tensor[float32], tokens [][]int, states *States, route pool.Route,
) error {
	var rows int
	for _, sequence := range tokens {
		rows += len(sequence)
	}
	out, err := m.bindLogits(logits, "[tokens vocabulary]", rows)
	if err != nil {
		return named(err)
	}
	return named(m.serve(ctx, request{allLogits: out, tokens: tokens, route: route}, states))
}

// bindLogits checks the tensor for some rows of logits. The view is absent if that is nil.
func (m *Model) bindLogits(logits *tensor.Tensor[float32], axes string, rows int) (simd.View, error) {
	if !m.isLoaded() {
		return simd.View{}, errNotLoaded
	}
	if logits == nil {
		return simd.View{}, nil
	}
	var out operand.Operand
	operand.Bind(&out, "logits", logits)
	if err := out.Require(axes, rows, m.Vocabulary()); err != nil {
		return simd.View{}, err
	}
	return out.Last(0), nil
}

func (m *Model) checkStates(states *States) error {
	if !states.isMade() || states.model.identity != m.identity {
		return fmt.Errorf("%w: the states are not from NewStates of this model", gla.ErrShape)
	}
	return nil
}

// checkSequence checks the tokens that would follow so many others.
func (m *Model) checkSequence(tokens []int, seen int) error {
	for i, token := range tokens {
		if token < 0 || token >= m.Vocabulary() {
			return fmt.Errorf("%w: token %d is %d, want one of the vocabulary's ids, 0 to %d",
				ErrToken, i, token, m.Vocabulary()-1)
		}
	}
	if len(tokens) > 0 && len(tokens) > m.Positions()-seen {
		return fmt.Errorf("%w: %d tokens after %d would pass the model's %d positions (max_position_embeddings)",
			ErrTooLong, len(tokens), seen, m.Positions())
	}
	return nil
}

type progressKey struct{}

// WithProgress returns a context under which a long call of [Model.Serve] or [Model.ServeAll], or a
// long prompt of [Model.Generate], reports how many of its tokens are done.
func WithProgress(ctx context.Context, progress Progress) context.Context {
	return context.WithValue(ctx, progressKey{}, progress)
}
