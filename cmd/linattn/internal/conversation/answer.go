package conversation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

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

// A decoder turns the tokens of an answer into its text.
type decoder interface {
	Add(ids ...int) (tokenizer.AnswerText, error)
	Flush() tokenizer.AnswerText
}

// A rawDecoder takes all text for content, since a raw conversation has no thinking.
type rawDecoder struct{ text *tokenizer.Decoder }

func (d rawDecoder) Add(ids ...int) (tokenizer.AnswerText, error) {
	text, err := d.text.Add(ids...)
	return tokenizer.AnswerText{Content: text}, err
}

func (d rawDecoder) Flush() tokenizer.AnswerText {
	return tokenizer.AnswerText{Content: d.text.Flush()}
}

// generate continues a slot that has seen the start of some tokens, and fills in the answer. If the context
// is cancelled before the answer has a token, it returns the context's error.
func (c *Conversation) generate(ctx context.Context, listen Listener, a *Answer, tokens []int, slot int) error {
	seen := c.states.Len(slot)
	sampling := c.speaker.Sampling
	sampling.History = tokens[:seen]
	stopper, err := model.NewStopper(sampling.StopStrings)
	if err != nil {
		return err
	}
	sampling.StopStrings = nil // Generate sees no text, and refuses them.
	out := stream{listen: listen, stopper: stopper}
	decoder := c.newDecoder(tokens)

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
		piece, _ := decoder.Add(token) // Only a negative id is an error.
		if err := out.send(ctx, out.cut(piece)); err != nil {
			return err
		}
		if out.stopped {
			a.End = AtStopString
			break
		}
		if len(a.Tokens) == c.speaker.Limit {
			a.End = AtLimit
			break
		}
	}

	last := out.cut(decoder.Flush())
	last.Content += stopper.Flush()
	err = out.send(ctx, last)
	a.Thinking = out.thinking.String()
	a.Content = out.content.String()
	return err
}

func (c *Conversation) newDecoder(prompt []int) decoder {
	if c.transcript.Raw {
		return rawDecoder{text: c.speaker.Tokenizer.NewContinuationDecoder()}
	}
	return c.speaker.Tokenizer.NewAnswerDecoder(prompt)
}

// A stream takes the text of an answer to its listener, and keeps a copy.
type stream struct {
	listen            Listener
	stopper           *model.Stopper
	stopped           bool
	thinking, content strings.Builder
}

// cut returns a piece without the content that is a stop string, follows one, or may be the start of one.
func (s *stream) cut(piece tokenizer.AnswerText) tokenizer.AnswerText {
	piece.Content, s.stopped = s.stopper.Add(piece.Content)
	return piece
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
