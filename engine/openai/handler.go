// Package openai serves an [engine.Engine] over HTTP, with OpenAI's protocol.
//
// Its handler has these routes, and [http.StripPrefix] mounts them under any path:
//
//	POST /v1/chat/completions
//	POST /v1/completions
//	GET  /v1/models
//	GET  /v1/models/{name}
//	GET  /health
//	GET  /metrics
//
// A parameter that would change the answer is either used, or refused by name. docs/server.md lists the
// parameters and the limits.
//
// The handler limits the time and the memory that a request's body and its response may take. Only the
// [http.Server] can do that for headers and idle connections, so give it a ReadHeaderTimeout and an IdleTimeout.
package openai

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// Options are the settings of [NewHandler]. The zero value is ready.
type Options struct {
	_ struct{}

	// Name is what requests call the model. "" means "linattn".
	Name string

	// Sampling has the settings that a request leaves out. Take it from [model.ReadSampling]. Its Seed is not used,
	// and the tokenizer's end tokens always end an answer.
	Sampling model.Sampling

	// MaxTokens is the most tokens in a chat's answer if the request sets no limit. 0 means 32,768.
	MaxTokens int

	// Keys are the API keys, one of which each request must bring. With none, any key is accepted, but only on
	// a connection from this machine that calls it by a loopback address or "localhost".
	Keys []string

	// Log gets a line for each request, with none of its text, unless it is nil.
	Log *slog.Logger
}

const defaultMaxTokens = 32768

type handler struct {
	engine    *engine.Engine
	tokenizer *tokenizer.Tokenizer
	template  chatTemplate
	name      string
	sampling  model.Sampling
	maxTokens int
	started   time.Time

	guard     guard
	limits    limits
	held      atomic.Int64  // the bytes that all requests hold, as limits.held counts them
	preparing chan struct{} // has an entry for each request that is being turned into tokens

	log     *slog.Logger
	metrics *serverMetrics
	routes  *http.ServeMux
}

// NewHandler returns a handler that answers with an engine. To stop, shut the server down, and then close the engine.
func NewHandler(e *engine.Engine, opt Options) (http.Handler, error) {
	guard, err := newGuard(opt.Keys)
	if err != nil {
		return nil, fmt.Errorf("openai: %w", err)
	}
	if err := opt.Sampling.Check(); err != nil {
		return nil, fmt.Errorf("openai: %w", err)
	}
	if opt.MaxTokens < 0 {
		return nil, errors.New("openai: MaxTokens is negative")
	}
	h := &handler{
		engine:    e,
		tokenizer: e.Tokenizer(),
		template:  learnTemplate(e.Tokenizer()),
		name:      cmp.Or(opt.Name, "linattn"),
		sampling:  opt.Sampling,
		maxTokens: cmp.Or(opt.MaxTokens, defaultMaxTokens),
		started:   time.Now(),
		guard:     guard,
		limits:    defaultLimits,
		preparing: make(chan struct{}, mostPreparing),
		log:       cmp.Or(opt.Log, slog.New(slog.DiscardHandler)),
		metrics:   newServerMetrics(),
		routes:    http.NewServeMux(),
	}
	h.sampling.EndTokens = append(h.tokenizer.EndTokens(), opt.Sampling.EndTokens...)

	h.route("/v1/chat/completions", h.keyed(http.MethodPost, h.generation(h.readChat)))
	h.route("/v1/completions", h.keyed(http.MethodPost, h.generation(h.readCompletion)))
	h.route("/v1/models", h.keyed(http.MethodGet, h.listModels))
	h.route("/v1/models/{name...}", h.keyed(http.MethodGet, h.showModel))
	h.route("/metrics", h.keyed(http.MethodGet, h.showMetrics))
	h.route("/health", showHealth)
	h.route("/", refusePath)
	return h, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.routes.ServeHTTP(w, r) }

// An endpoint answers a request, or returns the error to answer it with.
type endpoint func(*exchange) error

// route adds an endpoint, with the checks and the records that every request gets.
func (h *handler) route(pattern string, answer endpoint) {
	h.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		x := h.newExchange(w, r)
		defer x.release()
		err := h.guard.checkSource(r)
		if err == nil {
			err = answer(x)
		}
		if err != nil {
			x.fail(err)
		}
		h.record(pattern, x)
	})
}

// keyed returns an endpoint that first checks the request's key and method.
func (h *handler) keyed(method string, answer endpoint) endpoint {
	return func(x *exchange) error {
		if err := h.guard.checkKey(x.request); err != nil {
			x.response.Header().Set("WWW-Authenticate", "Bearer")
			return err
		}
		if x.request.Method != method {
			x.response.Header().Set("Allow", method)
			return refusal(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only %s", method)
		}
		return answer(x)
	}
}

func showHealth(x *exchange) error {
	return x.sendJSON(http.StatusOK, map[string]string{"status": "ok"})
}

func refusePath(*exchange) error {
	return refusal(http.StatusNotFound, "unknown_url",
		"the paths are /v1/chat/completions, /v1/completions, /v1/models, /health and /metrics")
}
