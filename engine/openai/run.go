package openai

import (
	"context"
	"crypto/rand"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/linattn/linattn/engine"
)

// A run is a job that the engine has accepted.
type run struct {
	*job
	exchange *exchange
	envelope envelope
	answers  []answer // those to each prompt lie together
}

// An answer is one of a run's streams, with what has been made of it.
type answer struct {
	stream *engine.Stream
	choice choice
	usage  engine.Usage
}

// An envelope is a response, or a chunk of one.
type envelope struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	Model   string `json:"model"`
	Choices []any  `json:"choices"`
	Usage   any    `json:"usage,omitempty"`
}

// submit gives the engine all of a job's requests before any is read, so that a refusal can still be a status.
func (h *handler) submit(ctx context.Context, x *exchange, j *job) (*run, error) {
	r := &run{job: j, exchange: x}
	r.envelope = envelope{ID: j.idPrefix + rand.Text(), Created: x.started.Unix(), Model: h.name}
	for _, prompt := range j.prompts {
		request := j.settings
		request.Prompt = prompt
		for range j.n {
			stream, err := h.engine.Submit(ctx, request)
			if err != nil {
				return nil, err
			}
			r.answers = append(r.answers, answer{stream: stream, choice: j.newChoice(len(r.answers))})
			request.Sampling.Seed += seedStride
		}
	}
	return r, nil
}

// seedStride separates the seeds of a prompt's choices. With 1, the requests with seeds 1 and 2 would share choices.
const seedStride = 0x9e3779b97f4a7c15

// follow gives each choice its events, and calls after with each. It reads the streams in turn, so that
// they advance together and share the engine's batches.
func (r *run) follow(after func(choice, engine.Event) error) error {
	type reader struct {
		*answer
		next func() (engine.Event, error, bool)
	}
	var open []reader
	for i := range r.answers {
		next, stop := iter.Pull2(r.answers[i].stream.Events())
		defer stop()
		open = append(open, reader{answer: &r.answers[i], next: next})
	}
	for turn := 0; len(open) > 0; {
		turn %= len(open)
		current := open[turn]
		event, err, _ := current.next() // A stream ends with an error or an End, and neither is read past.
		if err != nil {
			return err
		}
		if r.exchange.firstToken == 0 {
			r.exchange.firstToken = time.Since(r.exchange.started)
		}
		current.choice.add(event)
		if err := after(current.choice, event); err != nil {
			return err
		}
		if event.End == 0 {
			turn++
			continue
		}
		current.usage = event.Usage
		open = slices.Delete(open, turn, turn+1)
	}
	r.exchange.usage = r.usage()
	return nil
}

// bytesPerLogProb is about what a token's log-probability takes in memory and then as JSON.
const bytesPerLogProb = 256

func (r *run) sendWhole() error {
	err := r.follow(func(_ choice, event engine.Event) error {
		size := len(event.Thinking) + len(event.Content)
		if r.settings.LogProbs {
			size += bytesPerLogProb * (1 + len(event.Likeliest))
		}
		return r.exchange.hold(size)
	})
	if err != nil {
		return err
	}
	response := r.envelope
	response.Object = r.object
	response.Usage = r.exchange.usage
	for _, a := range r.answers {
		response.Choices = append(response.Choices, a.choice.whole())
	}
	return r.exchange.sendJSON(http.StatusOK, response)
}

func (r *run) stream() error {
	chunk := r.envelope
	chunk.Object = r.chunkObject
	if r.streamUsage {
		chunk.Usage = (*usage)(nil) // It is null in every chunk but the last.
	}
	sendChunks := func(c choice) error {
		for _, element := range c.chunks() {
			chunk.Choices = []any{element}
			if err := r.exchange.sendEvent(chunk); err != nil {
				return err
			}
		}
		return nil
	}

	if err := r.exchange.openStream(); err != nil {
		return err
	}
	if err := r.follow(func(c choice, _ engine.Event) error { return sendChunks(c) }); err != nil {
		return err
	}
	if r.streamUsage {
		chunk.Choices = []any{}
		chunk.Usage = r.exchange.usage
		if err := r.exchange.sendEvent(chunk); err != nil {
			return err
		}
	}
	return r.exchange.write([]byte("data: [DONE]\n\n"))
}

func finishReason(end engine.End) string {
	if end == engine.AtLimit {
		return "length"
	}
	return "stop"
}
