package conversation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/cmd/linattn/internal/cancellable"
	"github.com/linattn/linattn/tokenizer"
)

// refuseHuge refuses a prompt that is far too long for the model, without encoding all of it.
func (s Speaker) refuseHuge(ctx context.Context, prompt string) error {
	const bytesPerPosition = 16 // An ordinary token has about 4 bytes.
	positions := s.Model.Positions()
	text := strings.TrimSpace(prompt) // A template may trim it too.
	if len(text)/bytesPerPosition <= positions {
		return nil
	}
	start := text[:positions*bytesPerPosition]
	ids, err := unlessCancelled(ctx, func() ([]int, error) { return s.Tokenizer.EncodeContinuation(start), nil })
	if err != nil {
		return err
	}
	// The whole prompt may be cut into tokens a little differently, so this leaves a wide margin.
	if len(ids) > 2*positions {
		return fmt.Errorf("the start of the prompt alone has %d tokens, and the model has only %d positions",
			len(ids), positions)
	}
	return nil
}

// encodeText returns the ids of a raw conversation with one more prompt.
func (s Speaker) encodeText(ctx context.Context, earlier []int, prompt string) ([]int, error) {
	encode := s.Tokenizer.EncodeContinuation
	if len(earlier) == 0 {
		encode = s.Tokenizer.Encode
	}
	added, err := unlessCancelled(ctx, func() ([]int, error) { return encode(prompt), nil })
	if err != nil {
		return nil, err
	}
	tokens := slices.Concat(earlier, added)
	return tokens, s.checkLength(tokens)
}

// encodeChat returns the ids of a chat, and how many of them later turns should start with too. The others
// open the answer. There is at least one of those, because a slot keeps no logits.
func (s Speaker) encodeChat(ctx context.Context, messages Messages) (tokens []int, historyLength int, err error) {
	encode := func(opt tokenizer.ChatOptions) ([]int, error) {
		return unlessCancelled(ctx, func() ([]int, error) { return s.Tokenizer.EncodeChat(messages, opt) })
	}
	tokens, err = encode(tokenizer.ChatOptions{Variables: s.Variables})
	if err != nil {
		return nil, 0, err
	}
	if len(tokens) == 0 {
		return nil, 0, errors.New("the chat template renders nothing")
	}
	if err := s.checkLength(tokens); err != nil {
		return nil, 0, err
	}
	closed, err := encode(tokenizer.ChatOptions{Variables: s.Variables, NoGenerationPrompt: true})
	if err != nil {
		return nil, 0, err
	}
	return tokens, commonLength(closed, tokens[:len(tokens)-1]), nil
}

// unlessCancelled does not wait for an encoding after a cancellation, since a huge prompt takes many seconds.
// Like a model, it then returns the context's error and not the cause.
func unlessCancelled(ctx context.Context, encode func() ([]int, error)) ([]int, error) {
	ids, err := cancellable.Do(ctx, encode)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return ids, err
}

func (s Speaker) checkLength(tokens []int) error {
	if positions := s.Model.Positions(); len(tokens) > positions {
		return fmt.Errorf("with this prompt the conversation has %d tokens, and the model has only %d positions",
			len(tokens), positions)
	}
	return nil
}
