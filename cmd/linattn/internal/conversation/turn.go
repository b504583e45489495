package conversation

import (
	"context"
	"errors"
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
	if err := c.speaker.refuseHuge(ctx, prompt); err != nil {
		return Answer{}, err
	}
	if err := takeTurn(ctx, listen, &answer, prompt); err != nil {
		return Answer{}, err
	}
	c.keptSlot, c.nextSlot = c.nextSlot, c.keptSlot
	return answer, nil
}

// continueText appends a prompt and its answer to the tokens of a raw conversation.
func (c *Conversation) continueText(ctx context.Context, listen Listener, answer *Answer, prompt string) error {
	tokens, err := c.speaker.encodeText(ctx, c.transcript.Tokens, prompt)
	if err != nil {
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
	// An encoding that was abandoned may still be reading its messages, so each turn has a copy.
	messages := slices.Concat(c.transcript.Messages, Messages{{Role: "user", Content: prompt}})
	tokens, historyLength, err := c.speaker.encodeChat(ctx, messages)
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

// commonLength returns how many tokens a and b start with alike.
func commonLength(a, b []int) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
