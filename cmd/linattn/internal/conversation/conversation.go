// Package conversation answers one prompt after another with a language model, and keeps the model's
// state between them, in memory and in a file. docs/generate.md describes that file.
package conversation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tokenizer"
)

// These are the slots of a conversation's pool.
const (
	keptSlot   = iota // has seen the start of the transcript's tokens, and is what a file holds
	answerSlot        // a fork of keptSlot, in which a chat's answer is generated
	slotCount
)

// A Transcript is all of a conversation but the model's state.
type Transcript struct {
	Precision string `json:"precision"`
	Raw       bool   `json:"raw"` // prompts and answers are one text, with no chat template

	// Messages are the turns of a chat. A raw conversation has none.
	Messages []tokenizer.Message `json:"messages,omitempty"`

	// Tokens are the ids of a chat up to its last answer, or those of a whole raw conversation.
	Tokens []int `json:"tokens"`
}

// System returns the chat's system message, or "" if it has none.
func (t Transcript) System() string {
	if len(t.Messages) == 0 || t.Messages[0].Role != "system" {
		return ""
	}
	return t.Messages[0].Content
}

// A Speaker is a model with the settings that it answers by.
type Speaker struct {
	Model     *model.Model
	Tokenizer *tokenizer.Tokenizer
	Sampling  model.Sampling
	Limit     int            // the most tokens in an answer
	Variables map[string]any // for the chat template
}

// A Conversation is a transcript, and the state of a model that has read it.
type Conversation struct {
	speaker    Speaker
	transcript Transcript
	states     *model.States
}

// Resume continues from a record, which may be that of a conversation that has not begun.
func Resume(speaker Speaker, record Record) (*Conversation, error) {
	states := speaker.Model.NewStates(slotCount)
	if record.slot != nil {
		if err := states.Restore(bytes.NewReader(record.slot), keptSlot); err != nil {
			return nil, err
		}
	}
	if seen := states.Len(keptSlot); seen > len(record.Tokens) {
		return nil, fmt.Errorf("its state has seen %d tokens, but it lists only %d", seen, len(record.Tokens))
	}
	return &Conversation{speaker: speaker, transcript: record.Transcript, states: states}, nil
}

// ErrEmptyPrompt is the error for a prompt that gives the model nothing to continue.
var ErrEmptyPrompt = errors.New("the prompt is empty")

// Ask writes the answer to a prompt as it is generated, and adds both to the conversation.
//
// If the context is cancelled during the answer, the part that was written counts as the answer. If it is
// cancelled while the prompt is read, Ask returns its error, and the conversation is as it was. After any
// other error the conversation must not be used or saved.
func (c *Conversation) Ask(ctx context.Context, w io.Writer, prompt string) (Answer, error) {
	if c.transcript.Raw {
		return c.continueText(ctx, w, prompt)
	}
	return c.reply(ctx, w, prompt)
}

// continueText appends a prompt and its answer to the tokens of a raw conversation.
func (c *Conversation) continueText(ctx context.Context, w io.Writer, prompt string) (Answer, error) {
	answer := newAnswer()
	encode := c.speaker.Tokenizer.EncodeContinuation
	if len(c.transcript.Tokens) == 0 {
		encode = c.speaker.Tokenizer.Encode
	}
	tokens := slices.Concat(c.transcript.Tokens, encode(prompt))
	if err := c.checkLength(tokens); err != nil {
		return Answer{}, err
	}

	// The slot has not seen the last token of an answer that was cut short, so that is read now.
	unread := tokens[c.states.Len(keptSlot):]
	if len(unread) == 0 {
		return Answer{}, ErrEmptyPrompt
	}
	answer.PromptTokens = len(unread)
	if err := c.generate(ctx, w, answer, unread, keptSlot); err != nil {
		return Answer{}, err
	}
	if answer.End == Interrupted && len(answer.Tokens) == 0 {
		return Answer{}, ctx.Err()
	}
	c.transcript.Tokens = append(tokens, answer.Tokens...)
	return *answer, nil
}

// reply adds a user's message and its answer to a chat.
//
// A template may render an answer differently once it is in the past: Qwen's drops the thinking. A state
// cannot be rewound, so the kept slot stops before the answer, and the next turn reads that as rendered.
func (c *Conversation) reply(ctx context.Context, w io.Writer, prompt string) (Answer, error) {
	answer := newAnswer()
	messages := append(c.transcript.Messages, tokenizer.Message{Role: "user", Content: prompt})
	history, opening, err := c.encodeChat(messages)
	if err != nil {
		return Answer{}, err
	}
	read, err := c.readHistory(ctx, history)
	if err != nil {
		return Answer{}, err
	}
	answer.PromptTokens = read + len(opening)
	if err := c.generate(ctx, w, answer, opening, answerSlot); err != nil {
		return Answer{}, err
	}
	c.transcript.Messages = append(messages, tokenizer.Message{Role: "assistant", Content: answer.Text})
	c.transcript.Tokens = history
	return *answer, nil
}

// encodeChat returns the ids of a chat in two parts: those that later turns should start with too, and
// those that open the answer. There is at least one of the latter, because a slot keeps no logits.
func (c *Conversation) encodeChat(messages []tokenizer.Message) (history, opening []int, err error) {
	opt := tokenizer.ChatOptions{Variables: c.speaker.Variables}
	whole, err := c.speaker.Tokenizer.EncodeChat(messages, opt)
	if err != nil {
		return nil, nil, err
	}
	if len(whole) == 0 {
		return nil, nil, errors.New("the chat template renders nothing")
	}
	opt.NoGenerationPrompt = true
	closed, err := c.speaker.Tokenizer.EncodeChat(messages, opt)
	if err != nil {
		return nil, nil, err
	}
	split := commonLength(closed, whole[:len(whole)-1])
	return whole[:split], whole[split:], c.checkLength(whole)
}

// readHistory leaves both slots at the end of a chat's history, and returns how many tokens it had to read.
func (c *Conversation) readHistory(ctx context.Context, history []int) (int, error) {
	from, seen := keptSlot, c.states.Len(keptSlot)
	if commonLength(history, c.transcript.Tokens) < seen {
		// The template has rewritten a part that the slot has seen.
		from, seen = pool.None, 0
	}
	unread := history[seen:]
	route := pool.Route{
		From:      []int{from},
		To:        []int{answerSlot},
		Snapshots: []pool.Snapshot{{Sequence: 0, Tokens: len(unread), To: keptSlot}},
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
