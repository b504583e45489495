package conversation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tokenizer"
)

// ErrEmptyPrompt is the error for a prompt that gives the model nothing to continue.
var ErrEmptyPrompt = errors.New("the prompt is empty")

// Ask gives a listener the answer to a prompt as it is generated, and adds both to the conversation.
//
// If the context is cancelled during the answer, the part so far counts as the answer. If it is cancelled
// before the answer's first token, Ask returns its error. After any error the conversation is as it was.
func (c *Conversation) Ask(ctx context.Context, listen Listener, prompt string) (Answer, error) {
	takeTurn := c.reply
	if c.transcript.Raw {
		takeTurn = c.continueText
	}
	answer := Answer{Asked: time.Now()}
	if err := takeTurn(ctx, listen, &answer, prompt); err != nil {
		return Answer{}, err
	}
	c.keptSlot, c.nextSlot = c.nextSlot, c.keptSlot
	return answer, nil
}

// continueText appends a prompt and its answer to the tokens of a raw conversation.
func (c *Conversation) continueText(ctx context.Context, listen Listener, answer *Answer, prompt string) error {
	encode := c.speaker.Tokenizer.EncodeContinuation
	if len(c.transcript.Tokens) == 0 {
		encode = c.speaker.Tokenizer.Encode
	}
	tokens := slices.Concat(c.transcript.Tokens, encode(prompt))
	if err := c.checkLength(tokens); err != nil {
		return err
	}

	// The slot has not seen the last token of an answer that was cut short, so that is read now.
	answer.PromptTokens = len(tokens) - c.states.Len(c.keptSlot)
	if answer.PromptTokens == 0 {
		return ErrEmptyPrompt
	}
	fork := pool.Route{From: []int{c.keptSlot}, To: []int{c.nextSlot}}
	if err := c.speaker.Model.Serve(ctx, nil, [][]int{nil}, c.states, fork); err != nil {
		return err
	}
	if err := c.generate(ctx, listen, answer, tokens, c.nextSlot); err != nil {
		return err
	}
	c.rawTurnStarts = append(c.rawTurnStarts, len(c.transcript.Tokens))
	c.transcript.Tokens = append(tokens, answer.Tokens...)
	return nil
}

// reply adds a user's message and its answer to a chat.
//
// A template may render an answer differently once it is in the past: Qwen's drops the thinking. A state
// cannot be rewound, so the kept slot stops before the answer, and the next turn reads that as rendered.
func (c *Conversation) reply(ctx context.Context, listen Listener, answer *Answer, prompt string) error {
	messages := append(c.transcript.Messages, tokenizer.Message{Role: "user", Content: prompt})
	tokens, historyLength, err := c.encodeChat(messages)
	if err != nil {
		return err
	}
	history := tokens[:historyLength]
	read, err := c.readHistory(ctx, history)
	if err != nil {
		return err
	}
	answer.PromptTokens = read + len(tokens) - historyLength
	if err := c.generate(ctx, listen, answer, tokens, answerSlot); err != nil {
		return err
	}
	said := tokenizer.Message{Role: "assistant", Content: answer.Content, Thinking: answer.Thinking}
	c.transcript.Messages = append(messages, said)
	c.transcript.Tokens = history
	return nil
}

// encodeChat returns the ids of a chat, and how many of them later turns should start with too. The others
// open the answer. There is at least one of those, because a slot keeps no logits.
func (c *Conversation) encodeChat(messages []tokenizer.Message) (tokens []int, historyLength int, err error) {
	opt := tokenizer.ChatOptions{Variables: c.speaker.Variables}
	tokens, err = c.speaker.Tokenizer.EncodeChat(messages, opt)
	if err != nil {
		return nil, 0, err
	}
	if len(tokens) == 0 {
		return nil, 0, errors.New("the chat template renders nothing")
	}
	if err := c.checkLength(tokens); err != nil {
		return nil, 0, err
	}
	opt.NoGenerationPrompt = true
	closed, err := c.speaker.Tokenizer.EncodeChat(messages, opt)
	if err != nil {
		return nil, 0, err
	}
	return tokens, commonLength(closed, tokens[:len(tokens)-1]), nil
}

// readHistory leaves the next slot and the answer's at the end of a chat's history, and returns how many
// tokens it had to read.
func (c *Conversation) readHistory(ctx context.Context, history []int) (int, error) {
	from, seen := c.keptSlot, c.states.Len(c.keptSlot)
	if commonLength(history, c.transcript.Tokens) < seen {
		// The template has rewritten a part that the slot has seen.
		from, seen = pool.None, 0
	}
	unread := history[seen:]
	route := pool.Route{
		From:      []int{from},
		To:        []int{answerSlot},
		Snapshots: []pool.Snapshot{{Sequence: 0, Tokens: len(unread), To: c.nextSlot}},
	}
	return len(unread), c.speaker.Model.Serve(ctx, nil, [][]int{unread}, c.states, route)
}

func (c *Conversation) checkLength(tokens []int) error {
	if positions := c.speaker.Model.Positions(); len(tokens) > positions {
		return fmt.Errorf("with this prompt the conversation has %d tokens, and the model has only %d positions",
			len(tokens), positions)
	}
	return nil
}

// commonLength returns how many tokens a and b start with alike.
func commonLength(a, b []int) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
