package conversation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/linattn/linattn/model"
)

// An End is the reason why an answer is no longer.
type End int

// These are the ends of an answer.
const (
	Finished       End = iota // the model chose an end token
	AtLimit                   // it has as many tokens as the speaker's Limit
	OutOfPositions            // the conversation fills the model's positions
	Interrupted               // the context was cancelled
)

// An Answer is what a model said in one turn, and how long that took.
type Answer struct {
	Text         string
	Tokens       []int
	End          End
	PromptTokens int // how many tokens the model had to read first

	// These are the times at which the turn began, its first token was chosen, and its last.
	Asked, First, Last time.Time
}

func newAnswer() *Answer { return &Answer{Asked: time.Now()} }

// generate continues a slot from a prompt. It writes each character to w as soon as that is whole, and
// fills in the answer.
func (c *Conversation) generate(ctx context.Context, w io.Writer, a *Answer, prompt []int, slot int) error {
	var text strings.Builder
	out := io.MultiWriter(&text, w)
	decoder := c.speaker.Tokenizer.NewDecoder()
	for token, err := range c.speaker.Model.Generate(ctx, prompt, c.states, slot, c.speaker.Sampling) {
		if errors.Is(err, context.Canceled) {
			a.End = Interrupted
			break
		}
		if errors.Is(err, model.ErrTooLong) {
			a.End = OutOfPositions
			break
		}
		if err != nil {
			return err
		}

		a.add(token)
		characters, _ := decoder.Add(token) // Only a negative id is an error.
		if err := write(ctx, out, characters); err != nil {
			return err
		}
		if len(a.Tokens) == c.speaker.Limit {
			a.End = AtLimit
			break
		}
	}
	err := write(ctx, out, decoder.Flush())
	a.Text = text.String()
	return err
}

func (a *Answer) add(token int) {
	a.Last = time.Now()
	if len(a.Tokens) == 0 {
		a.First = a.Last
	}
	a.Tokens = append(a.Tokens, token)
}

// write reports no failure after a cancellation, since what cancelled the answer may have closed w too.
func write(ctx context.Context, w io.Writer, text string) error {
	if text == "" {
		return nil
	}
	if _, err := io.WriteString(w, text); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the answer cannot be written: %w", err)
	}
	return nil
}
