package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/linattn/linattn/internal/answer"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// An End is the reason why an answer has stopped.
type End int

// These are the ends of an answer.
const (
	Finished       End = iota // the model chose an end token
	AtStopString              // its content reached a stop string
	AtLimit                   // it has as many tokens as the speaker's Limit
	OutOfPositions            // the conversation fills the model's positions
	Interrupted               // the context was cancelled
)

// An Answer is what a model said in one turn, and how long that took.
type Answer struct {
	tokenizer.AnswerText
	Tokens       []int
	End          End
	PromptTokens int // how many tokens the model had to read first

	// These are the times at which the turn began, its first token was chosen, and its last.
	Asked, First, Last time.Time
}

func (a *Answer) add(token int) {
	a.Last = time.Now()
	if len(a.Tokens) == 0 {
		a.First = a.Last
	}
	a.Tokens = append(a.Tokens, token)
}

// A Listener is given each piece of an answer as soon as that is known.
type Listener func(piece tokenizer.AnswerText) error

// ErrUnheard is wrapped by the error for an answer whose listener failed.
var ErrUnheard = errors.New("the answer cannot be written")

// generate continues a slot that has seen the start of some tokens, and fills in the answer. If the context
// is cancelled before the answer has a token, it returns the context's error.
func (c *Conversation) generate(ctx context.Context, listen Listener, a *Answer, tokens []int, slot int) error {
	seen := c.states.Len(slot)
	sampling := c.speaker.Sampling
	sampling.History = tokens[:seen]
	decoder, err := answer.NewDecoder(c.speaker.Tokenizer, tokens, c.transcript.Raw, sampling.StopStrings)
	if err != nil {
		return err
	}
	sampling.StopStrings = nil // Generate sees no text, and refuses them.
	out := stream{listen: listen}

	for token, err := range c.speaker.Model.Generate(ctx, tokens[seen:], c.states, slot, sampling) {
		// A short prompt runs to its end, and so gives a token even after a cancellation.
		if ctx.Err() != nil && len(a.Tokens) == 0 {
			return ctx.Err()
		}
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
		if err := out.send(ctx, decoder.Add(token)); err != nil {
			return err
		}
		if decoder.Stopped() {
			a.End = AtStopString
			break
		}
		if len(a.Tokens) == c.speaker.Limit {
			a.End = AtLimit
			break
		}
	}

	err = out.send(ctx, decoder.Flush())
	a.Thinking = out.thinking.String()
	a.Content = out.content.String()
	return err
}

// A stream takes the text of an answer to its listener, and keeps a copy.
type stream struct {
	listen            Listener
	thinking, content strings.Builder
}

// send reports no failure after a cancellation, since what cancelled the answer may have closed its output too.
func (s *stream) send(ctx context.Context, piece tokenizer.AnswerText) error {
	s.thinking.WriteString(piece.Thinking)
	s.content.WriteString(piece.Content)
	if err := s.listen(piece); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrUnheard, err)
	}
	return nil
}
