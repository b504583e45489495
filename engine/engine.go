// Package engine serves a language model to any number of goroutines at once.
//
// [Engine.Submit] takes a prompt, and returns a stream of the answer's tokens and text. The engine runs all
// its requests together in batches, within one budget of memory. It keeps the model's state wherever a later
// prompt may branch off, so that no turn of a chat reads the earlier ones again. It also guesses tokens from
// the prompt, and verifies several in one call. docs/engine.md is the manual, and package openai puts
// an engine on the network.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// Options are the settings of [New]. The zero value is ready.
type Options struct {
	_ struct{}

	// Memory is the budget in bytes that the running requests share with the cache of prefixes. It covers
	// states, keys and values, and not the model's weights. 0 means 2 GiB, or 512 MiB on a 32-bit machine.
	Memory int64

	// Streams is the most requests that run at once. 0 means 16. There are fewer if their recurrent states
	// would take more than half of the budget.
	Streams int

	// Queue is how many more requests may wait for their turn. 0 means 256.
	Queue int

	// NoDrafts turns off the guessing of tokens. A draft may change the logits by rounding.
	NoDrafts bool
}

const (
	defaultMemory  = min(2<<30, math.MaxInt/4)
	defaultStreams = 16
	defaultQueue   = 256

	mostStreams = 1024
)

// An Engine answers requests with a model. It is safe for concurrent use, and must be closed.
type Engine struct {
	model      *model.Model
	tokenizer  *tokenizer.Tokenizer
	limits     limits
	vocabulary lazyVocabulary

	wake chan struct{} // holds a signal once the scheduler has something new to look at
	done chan struct{} // is closed when the scheduler has ended

	mutex      sync.Mutex
	phase      phase
	arrivals   []*job // that the scheduler has not yet taken
	unfinished load
	requests   int64
	refused    int64
	published  Stats // the scheduler's share of the statistics
}

// A phase is how far an engine is from being closed. It never returns to an earlier one.
type phase int

const (
	open     phase = iota
	draining       // It takes no new request.
	closed         // It also fails those that it has.
)

// New starts an engine. The tokenizer must be the model's own.
func New(m *model.Model, t *tokenizer.Tokenizer, opt Options) (*Engine, error) {
	s, err := prepare(m, t, opt)
	if err != nil {
		return nil, err
	}
	go s.run()
	return s.engine, nil
}

// prepare makes an engine, and returns its scheduler.
func prepare(m *model.Model, t *tokenizer.Tokenizer, opt Options) (*scheduler, error) {
	if m.Vocabulary() == 0 || t == nil {
		return nil, errors.New("engine: the model or the tokenizer is nil or zero, want them from Load")
	}
	if opt.Memory < 0 || opt.Queue < 0 || opt.Streams < 0 || opt.Streams > mostStreams {
		return nil, fmt.Errorf("engine: Memory is %d, Queue %d and Streams %d, want none below 0 and at most %d streams",
			opt.Memory, opt.Queue, opt.Streams, mostStreams)
	}
	opt.Memory = cmp.Or(opt.Memory, defaultMemory)
	opt.Streams = cmp.Or(opt.Streams, defaultStreams)
	opt.Queue = cmp.Or(opt.Queue, defaultQueue)
	limits, err := newLimits(m, opt)
	if err != nil {
		return nil, fmt.Errorf("engine: %w", err)
	}

	e := &Engine{
		model:     m,
		tokenizer: t,
		limits:    limits,
		wake:      make(chan struct{}, 1),
		done:      make(chan struct{}),
	}
	s := newScheduler(e, !opt.NoDrafts)
	s.publish()
	return s, nil
}

// Tokenizer returns the one that the engine was made with.
func (e *Engine) Tokenizer() *tokenizer.Tokenizer { return e.tokenizer }

// MaxLength returns the most tokens that a prompt and its answer may have together. That is the model's
// positions, or fewer if the budget of memory cannot hold so many.
func (e *Engine) MaxLength() int { return e.limits.length }

// Shutdown refuses new requests, and waits until the others have finished. If the context ends first, it
// closes the engine and returns the context's error.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.enter(draining)
	select {
	case <-e.done:
		return nil
	case <-ctx.Done():
		e.Close()
		return ctx.Err()
	}
}

// Close ends every unfinished request with [ErrClosed]. It waits only for the batch that is running.
func (e *Engine) Close() {
	e.enter(closed)
	<-e.done
}

func (e *Engine) enter(p phase) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.phase = max(e.phase, p)
	e.wakeScheduler()
}

func (e *Engine) wakeScheduler() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}
