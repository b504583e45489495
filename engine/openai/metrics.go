package openai

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

// secondsBuckets reach from a cached prompt on a small model to a long answer from a large one.
var secondsBuckets = []float64{0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000}

// serverMetrics are those that the engine does not keep.
type serverMetrics struct {
	set                  *metrics.Set
	firstToken, duration *metrics.PrometheusHistogram
}

func newServerMetrics() *serverMetrics {
	set := metrics.NewSet()
	return &serverMetrics{
		set:        set,
		firstToken: set.NewPrometheusHistogramExt("linattn_first_token_seconds", secondsBuckets),
		duration:   set.NewPrometheusHistogramExt("linattn_answer_seconds", secondsBuckets),
	}
}

// record logs and counts a request that has ended. It uses nothing that the client wrote: not even the path,
// or the message of a refusal, which may quote the request.
func (h *handler) record(route string, x *exchange) {
	status := http.StatusOK
	if x.failure != nil {
		status = x.failure.status
	}
	counter := fmt.Sprintf(`linattn_http_requests_total{route=%q,status="%d"}`, route, status)
	h.metrics.set.GetOrCreateCounter(counter).Inc()

	duration := time.Since(x.started)
	log := h.log.With("route", route, "status", status, "duration", duration.Round(time.Millisecond))
	switch {
	case status == http.StatusInternalServerError:
		log.Error("failed", "error", x.failure.Message) // This message is the engine's own.
	case x.failure != nil:
		log.Info("not answered", "code", x.failure.Code)
	case x.usage.PromptTokens > 0:
		h.metrics.firstToken.Update(x.firstToken.Seconds())
		h.metrics.duration.Update(duration.Seconds())
		log.Info("answered",
			slog.Int("prompt_tokens", x.usage.PromptTokens),
			slog.Int("cached_tokens", x.usage.PromptDetails.CachedTokens),
			slog.Int("completion_tokens", x.usage.CompletionTokens))
	default:
		log.Debug("answered") // Health checks and scrapes would drown the rest.
	}
}

func (h *handler) showMetrics(x *exchange) error {
	var text bytes.Buffer
	gauge := func(name string, value int64) { metrics.WriteGaugeUint64(&text, "linattn_"+name, uint64(value)) }
	counter := func(name string, value int64) { metrics.WriteCounterUint64(&text, "linattn_"+name, uint64(value)) }

	stats := h.engine.Stats()
	gauge("answers_running", int64(stats.Running))
	gauge("answers_waiting", int64(stats.Waiting))
	gauge("snapshots", int64(stats.Snapshots))
	gauge("memory_bytes", stats.Memory)
	gauge("memory_budget_bytes", stats.Budget)
	counter("prompt_tokens_total", stats.PromptTokens)
	counter("cached_tokens_total", stats.CachedTokens)
	counter("completion_tokens_total", stats.AnswerTokens)
	counter("drafted_tokens_total", stats.DraftedTokens)
	counter("accepted_tokens_total", stats.AcceptedTokens)
	counter("batches_total", stats.Batches)
	counter("evictions_total", stats.Evictions)
	counter("suspensions_total", stats.Suspensions)
	h.metrics.set.WritePrometheus(&text)
	return x.send(http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", text.Bytes())
}
