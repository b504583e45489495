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

// This file has what chats and completions share: from a body to the engine's streams, and from those to a response.

const (
	// mostChoices limits the answers to one request, over all of its prompts.
	mostChoices = 128

	// mostPreparing limits the requests that are parsed, rendered and encoded at once, since each may then take
	// a core and many times the memory of its body.
	mostPreparing = 4
)

// A job is a request that has been checked and encoded.
type job struct {
	prompts  [][]int
	settings engine.Request // with no prompt
	n        int            // the choices for each prompt

	streams     bool
	streamUsage bool

	// These are the protocol's names for the response's id, for the response and for a chunk of it.
	idPrefix, object, chunkObject string

	newChoice func(index int) choice
}

// A choice collects one answer in the form of an endpoint.
type choice interface {
	add(engine.Event)

	// chunks returns the elements of "choices", one for each chunk, with all that came since the last call.
	chunks() []any

	// whole returns the element of "choices" for an answer that is not streamed.
	whole() any

	thinkingTokens() int
}

// A jobReader reads the parameters that are particular to an endpoint, finishes them, and completes the job.
type jobReader func(*parameters, *job) error

// generation returns the endpoint that runs a kind of job.
func (h *handler) generation(read jobReader) endpoint {
	return func(x *exchange) error {
		j, err := h.prepare(x, read)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(x.request.Context())
		defer cancel()
		r, err := h.submit(ctx, x, j)
		if err != nil {
			return err
		}
		if j.streams {
			return r.stream()
		}
		return r.sendWhole()
	}
}

func (h *handler) prepare(x *exchange, read jobReader) (*job, error) {
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	select {
	case h.preparing <- struct{}{}:
		defer func() { <-h.preparing }()
	case <-x.request.Context().Done():
		return nil, x.request.Context().Err()
	}
	p, err := parseParameters(body)
	if err != nil {
		return nil, err
	}
	j := h.readShared(p, x.request)
	return j, read(p, j)
}

// readShared reads the parameters that chats and completions have in common.
func (h *handler) readShared(p *parameters, r *http.Request) *job {
	var name, salt string
	p.take("model", &name)
	p.fail(h.checkModel(name))
	p.take("cache_salt", &salt)
	p.skip("user")

	j := &job{n: 1}
	j.settings.Salt = cacheOf(r, salt)
	j.settings.Sampling = readSampling(p, h.sampling)
	takeWithin(p, "n", &j.n, 1, mostChoices)
	p.take("stream", &j.streams)
	var options struct {
		IncludeUsage bool `json:"include_usage"`
	}
	p.take("stream_options", &options)
	j.streamUsage = options.IncludeUsage
	return j
}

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
