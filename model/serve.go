package model

import (
	"context"
	"errors"
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/operand"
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
// Serve looks at the context on entry. A short call, with up to 256 tokens, then runs to its end. A longer one
// works on 256 tokens at a time, so its scratch does not grow. It looks at the context before each block of
// each layer, until it comes to the sequences of one token, which go last. After any error every slot is as it was.
func (m *Model) Serve(
	ctx context.Context, logits *tensor.Tensor[float32], tokens [][]int, states *States, route pool.Route,
) error {
	out := output{wants: lastTokens, write: (*call).keepLast, finish: (*call).writeLastLogits}
	if err := m.bind(&out, "logits", logits, "[sequences vocabulary]", len(tokens), m.Vocabulary()); err != nil {
		return named(err)
	}
	return named(m.serve(ctx, out, tokens, states, route))
}

// ServeAll is [Model.Serve] with a row of logits for every token, in the order of the sequences.
// After an error some of them may have been written.
func (m *Model) ServeAll(
	ctx context.Context, logits *tensor.Tensor[float32], tokens [][]int, states *States, route pool.Route,
) error {
	out := output{wants: everyToken, write: (*call).writeLogits}
	if err := m.bind(&out, "logits", logits, "[tokens vocabulary]", count(tokens), m.Vocabulary()); err != nil {
		return named(err)
	}
	return named(m.serve(ctx, out, tokens, states, route))
}

// ServeTails is [Model.ServeAll] for only the last tails[n] tokens of each sequence n. So one call can
// verify drafts, take steps, and read pieces of prompts that need no logits at all.
func (m *Model) ServeTails(
	ctx context.Context, logits *tensor.Tensor[float32], tokens [][]int, tails []int, states *States, route pool.Route,
) error {
	if len(tails) != len(tokens) {
		return named(fmt.Errorf("%w: there are %d tails, want one for each of the %d sequences",
			gla.ErrShape, len(tails), len(tokens)))
	}
	out := output{wants: tailTokens, write: (*call).writeLogits, tails: tails, tailEnds: make([]int, len(tails))}
	var rows int
	for n, tail := range tails {
		if tail < 0 || tail > len(tokens[n]) {
			return named(fmt.Errorf("%w: tail %d is %d, want 0 to the %d tokens of its sequence",
				gla.ErrShape, n, tail, len(tokens[n])))
		}
		rows += tail
		out.tailEnds[n] = rows
	}
	if err := m.bind(&out, "logits", logits, "[tails vocabulary]", rows, m.Vocabulary()); err != nil {
		return named(err)
	}
	return named(m.serve(ctx, out, tokens, states, route))
}

// ServeHidden is [Model.ServeAll] for the last hidden states, which come after the final norm and before the
// head. hidden is [tokens,Hidden].
func (m *Model) ServeHidden(
	ctx context.Context, hidden *tensor.Tensor[float32], tokens [][]int, states *States, route pool.Route,
) error {
	out := output{wants: everyToken, isHidden: true, write: (*call).writeHidden}
	if err := m.bind(&out, "hidden", hidden, "[tokens hidden]", count(tokens), m.Hidden()); err != nil {
		return named(err)
	}
	return named(m.serve(ctx, out, tokens, states, route))
}

// Score is [Model.Serve] for the natural logarithm of the probability of each token, given those before it.
// It never holds the logits of more than 32 tokens.
//
// A slot keeps no logits, so a sequence's first token has no score: scores[n][i] is that of tokens[n][i+1].
// To compare some continuations of a prompt, serve all of the prompt but its last token, and then score
// forks of that slot, each with that last token in front.
func (m *Model) Score(
	ctx context.Context, tokens [][]int, states *States, route pool.Route,
) (scores [][]float64, err error) {
	if !m.isLoaded() {
		return nil, named(errNotLoaded)
	}
	out := scoresOutput(tokens)
	if err := m.serve(ctx, out, tokens, states, route); err != nil {
		return nil, named(err)
	}
	losses := out.losses
	for _, sequence := range tokens {
		row := make([]float64, max(len(sequence)-1, 0))
		for i := range row {
			row[i] = -losses[i]
		}
		scores = append(scores, row)
		losses = losses[len(sequence):]
	}
	return scores, nil
}

func count(tokens [][]int) (total int) {
	for _, sequence := range tokens {
		total += len(sequence)
	}
	return total
}

// bind checks the tensor that an output goes to. If that is nil, the output is left out.
func (m *Model) bind(out *output, name string, dst *tensor.Tensor[float32], axes string, rows, cols int) error {
	if !m.isLoaded() {
		return errNotLoaded
	}
	if dst == nil {
		*out = output{}
		return nil
	}
	var o operand.Operand
	operand.Bind(&o, name, dst)
	if err := o.Require(axes, rows, cols); err != nil {
		return err
	}
	out.dst = o.Last(0)
	return nil
}

func (m *Model) checkStates(states *States) error {
	if states.slots() == nil || states.model.loaded.Identity != m.loaded.Identity {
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

// WithProgress returns a context under which a long call of [Model.Serve] or one of its relatives, or a
// long prompt of [Model.Generate], reports how many of its tokens are done.
func WithProgress(ctx context.Context, progress Progress) context.Context {
	if ctx == nil {
		return nil // The call that gets it says what is wrong.
	}
	return context.WithValue(ctx, progressKey{}, progress)
}
