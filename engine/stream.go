package engine

import (
	"context"
	"iter"
)

// An Event is one token of an answer, or the answer's end.
type Event struct {
	_ struct{}

	// Token is the one that was drawn, or [NoToken] in the last event. An end token is not reported.
	Token int

	// Thinking and Content are the text that has become certain, and both may be empty. Text is held back
	// while it may be part of a character, of a tag around the thinking, or of a stop string.
	Thinking, Content string

	// LogProb and Likeliest are set if the request asks for them. They are the model's own log-probabilities,
	// before any setting of the sampling changes them. With a grammar, they are among the tokens that it allows.
	LogProb   float64
	Likeliest []Candidate

	// End and Usage are zero except in the last event.
	End   End
	Usage Usage
}

// NoToken is the token of an answer's last event.
const NoToken = -1

// A Candidate is a token that the model might have chosen, with the natural logarithm of its probability.
type Candidate struct {
	_       struct{}
	Token   int
	LogProb float64
}

// An End is the reason why an answer has stopped.
type End int

// These are the ends of an answer.
const (
	AtEndToken   End = iota + 1 // The model chose an end token.
	AtStopString                // The content reached a stop string.
	AtLimit                     // The answer reached the request's MaxTokens, or the engine's MaxLength.
)

// Usage counts the tokens of a request.
type Usage struct {
	_            struct{}
	PromptTokens int
	CachedTokens int // the prompt's tokens that did not have to be read
	AnswerTokens int
}

// A Stream is the answer to one request, for one reader. If that falls 256 events behind, the request waits
// for it, and leaves its place to others meanwhile.
type Stream struct {
	ctx        context.Context
	cancel     context.CancelFunc
	wake       func()      // wakes the scheduler
	stopWaking func() bool // keeps the context's end from doing so

	events chan Event

	// One of these follows the events. They are set before the channel is closed.
	last Event
	err  error
}

const (
	backlogLimit  = 256
	backlogResume = backlogLimit / 2
)

func newStream(ctx context.Context, wake func()) *Stream {
	s := &Stream{wake: wake, events: make(chan Event, backlogLimit)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.stopWaking = context.AfterFunc(s.ctx, wake)
	return s
}

// Events yields each token as soon as it is drawn. It ends with an event that has an End, or with an error,
// such as the context's. Breaking out of the loop cancels the request.
func (s *Stream) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		defer s.cancel()
		for event := range s.events {
			if len(s.events) == backlogResume {
				s.wake()
			}
			if !yield(event, nil) {
				return
			}
		}
		yield(s.last, s.err)
	}
}

// isBehind reports whether the events of one more batch might not fit.
func (s *Stream) isBehind() bool { return len(s.events)+longestDraft+1 > backlogLimit }

// hasCaughtUp reports whether a request that waits for its reader may go on.
func (s *Stream) hasCaughtUp() bool { return len(s.events) <= backlogResume }

// end gives the reader the last event, or an error.
func (s *Stream) end(last Event, err error) {
	s.last, s.err = last, err
	if err != nil {
		s.last = Event{Token: NoToken}
	}
	s.stopWaking()
	s.cancel()
	close(s.events)
}
