package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
)

// A Request asks for one answer. Only its prompt must be set.
type Request struct {
	_ struct{}

	// Prompt is all that the model reads, such as the ids of a whole chat from Tokenizer.EncodeChat.
	Prompt []int

	// Raw says that the prompt is no chat. All of the answer is then content, and none is thinking.
	Raw bool

	// Sampling says how tokens are chosen, and which end tokens and stop strings end the answer. If it has
	// no end tokens, the tokenizer's apply. Its History must be empty, since the prompt has everything.
	Sampling model.Sampling

	// MaxTokens is the most tokens in the answer. With 0, only [Engine.MaxLength] limits it.
	MaxTokens int

	// Grammar holds the content to some form, unless it is nil. The thinking stays free. An answer that
	// ends at its limit or at a stop string may be only the start of such a text.
	Grammar *Grammar

	// Salt names a cache. Requests with different salts share no prefix, so neither can tell from its speed
	// or its usage what the other has asked.
	Salt string

	// LogProbs asks for the log-probability of each token.
	LogProbs bool

	// TopLogProbs asks for those of up to 20 of the likeliest tokens as well.
	TopLogProbs int
}

const mostTopLogProbs = 20

// These are wrapped by the errors of [Engine.Submit].
var (
	// ErrRequest is the error for a request that is wrong in itself.
	ErrRequest = errors.New("engine: bad request")

	// ErrTooLong is the error for a prompt that leaves no room for an answer within [Engine.MaxLength].
	ErrTooLong = errors.New("engine: the prompt is too long")

	// ErrBusy is the error for a full queue. The same request may succeed later.
	ErrBusy = errors.New("engine: the queue is full")

	// ErrClosed is the error of an engine that is shutting down. [Engine.Close] also ends streams with it.
	ErrClosed = errors.New("engine: closed")
)

// Submit accepts a request or refuses it, without waiting for the model. The request runs until its answer
// ends, the context ends, or its reader leaves. It keeps no reference to the request's slices and maps.
func (e *Engine) Submit(ctx context.Context, r Request) (*Stream, error) {
	j, err := e.newJob(r)
	if err == nil {
		err = e.accept(ctx, j)
	}
	if err != nil {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.refused++
		return nil, err
	}
	return j.stream, nil
}

// newJob does the work for a request that needs no model, on the caller's goroutine.
func (e *Engine) newJob(r Request) (*job, error) {
	room := e.MaxLength() - len(r.Prompt)
	if room < 1 {
		return nil, fmt.Errorf("%w: it has %d tokens, and %s", ErrTooLong, len(r.Prompt), e.limits.describeLength())
	}
	if err := r.check(e.model.Vocabulary()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRequest, err)
	}
	writer, err := e.newWriter(r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRequest, err)
	}
	if r.MaxTokens > 0 {
		room = min(room, r.MaxTokens)
	}
	return &job{
		writer:       writer,
		drafter:      newDrafter(),
		salt:         sha256.Sum256([]byte(r.Salt)),
		tokens:       slices.Clone(r.Prompt),
		promptLength: len(r.Prompt),
		maxLength:    len(r.Prompt) + room,
		slot:         pool.None,
	}, nil
}

func (r Request) check(vocabulary int) error {
	badToken := slices.IndexFunc(r.Prompt, func(token int) bool { return token < 0 || token >= vocabulary })
	switch {
	case len(r.Prompt) == 0:
		return errors.New("the prompt is empty, want at least one token")
	case badToken >= 0:
		return fmt.Errorf("%w: token %d of the prompt is %d, want one of the vocabulary's ids, 0 to %d",
			model.ErrToken, badToken, r.Prompt[badToken], vocabulary-1)
	case r.MaxTokens < 0:
		return fmt.Errorf("MaxTokens is %d, want at least 1, or 0 for no limit", r.MaxTokens)
	case r.TopLogProbs < 0 || r.TopLogProbs > mostTopLogProbs:
		return fmt.Errorf("TopLogProbs is %d, want 0 to %d", r.TopLogProbs, mostTopLogProbs)
	case len(r.Sampling.History) > 0:
		return errors.New("the sampling has a History, want all earlier tokens in the prompt")
	}
	return nil
}

// A load is some requests, and the tokens of their prompts.
type load struct{ requests, tokens int }

// mostPendingTokens keeps a queue of long prompts from taking gigabytes.
const mostPendingTokens = 1 << 24

// accept hands a job to the scheduler, if there is room in the queue.
func (e *Engine) accept(ctx context.Context, j *job) error {
	if ctx == nil {
		return fmt.Errorf("%w: the context is nil", ErrRequest)
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.phase != open {
		return ErrClosed
	}
	hasTooManyRequests := e.unfinished.requests-e.limits.streams >= e.limits.queue
	hasTooManyTokens := e.unfinished.requests > 0 && e.unfinished.tokens+j.promptLength > mostPendingTokens
	if hasTooManyRequests || hasTooManyTokens {
		return fmt.Errorf("%w: %d requests are unfinished", ErrBusy, e.unfinished.requests)
	}

	j.stream = newStream(ctx, e.wakeScheduler)
	e.arrivals = append(e.arrivals, j)
	e.unfinished.requests++
	e.unfinished.tokens += j.promptLength
	e.requests++
	e.wakeScheduler()
	return nil
}
