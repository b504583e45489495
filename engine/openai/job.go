package openai

import (
	"context"
	"net/http"

	"github.com/linattn/linattn/engine"
)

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

	// bytes is the memory of what can be far larger than the body: compiled schemas, and echoes of the prompts.
	bytes int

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
	if err := read(p, j); err != nil {
		return nil, err
	}
	return j, x.hold(j.bytes)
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
