package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

// limits bound what clients can take of the server, apart from the engine, which has its own.
type limits struct {
	body int64 // bytes in one request

	// held is the bytes that all requests may hold together. Each holds its body, its compiled schemas, any answer
	// that it does not stream, and bytesPerRequest.
	held int64

	// patience is how long a client may take to send its body, and to accept each write.
	patience time.Duration
}

var defaultLimits = limits{body: 4 << 20, held: 256 << 20, patience: 30 * time.Second}

// bytesPerRequest stands for a request's buffers and goroutines, so that their number is limited too.
const bytesPerRequest = 256 << 10

// An exchange is one request and its response.
type exchange struct {
	server   *handler
	request  *http.Request
	response http.ResponseWriter
	control  *http.ResponseController
	held     int64
	streams  bool // events have been sent, so the status can no longer change

	// These are for the log and the metrics.
	started    time.Time
	firstToken time.Duration
	usage      usage
	failure    *apiError
}

func (h *handler) newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{server: h, request: r, response: w, control: http.NewResponseController(w), started: time.Now()}
	// Even a refusal needs this, since net/http reads the body before it sends one. The error means that
	// the writer has no deadlines, and then there is nothing more to do.
	_ = x.control.SetReadDeadline(x.started.Add(h.limits.patience))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return x
}

// hold counts bytes against the limit for all requests, until release.
func (x *exchange) hold(bytes int) error {
	x.held += int64(bytes)
	if x.server.held.Add(int64(bytes)) > x.server.limits.held {
		return refusal(http.StatusTooManyRequests, "rate_limit_exceeded",
			"the requests in progress are past the limit of %d bytes", x.server.limits.held)
	}
	return nil
}

func (x *exchange) release() { x.server.held.Add(-x.held) }

func (x *exchange) readBody() ([]byte, error) {
	limits := x.server.limits
	errTooLarge := tooLarge("the body is past the limit of %d bytes", limits.body)
	if x.request.ContentLength > limits.body {
		return nil, errTooLarge
	}
	if err := x.hold(bytesPerRequest); err != nil {
		return nil, err
	}
	// Bytes count as they arrive, so that a client cannot take up the limit merely by announcing them.
	body, err := io.ReadAll(holdingReader{x: x, body: http.MaxBytesReader(x.response, x.request.Body, limits.body)})
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	_, isRefused := errors.AsType[*apiError](err)
	switch {
	case isRefused:
		return nil, err
	case isTooLarge:
		return nil, errTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refusal(http.StatusRequestTimeout, "request_timeout", "the body took more than %v", limits.patience)
	case err != nil:
		return nil, refusal(http.StatusBadRequest, "invalid_body", "the body cannot be read: %v", err)
	}
	_ = x.control.SetReadDeadline(time.Time{}) // It would cancel the request's context.
	return body, nil
}

// A holdingReader holds the bytes that are read through it.
type holdingReader struct {
	x    *exchange
	body io.Reader
}

func (r holdingReader) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	if refused := r.x.hold(n); refused != nil {
		return n, refused
	}
	return n, err
}

// write sends bytes at once. Its error is a cancellation, since the client is either gone or too slow.
func (x *exchange) write(data []byte) error {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.server.limits.patience))
	_, err := x.response.Write(data)
	if err == nil {
		err = x.control.Flush()
	}
	if err != nil && !errors.Is(err, http.ErrNotSupported) {
		return context.Canceled
	}
	if x.streams {
		// In HTTP/2 a deadline ends the stream even while nothing is being written, as during a long prompt.
		_ = x.control.SetWriteDeadline(time.Time{})
	}
	return nil
}

// marshal is [json.Marshal] without the escapes for HTML, and with a newline at the end.
func marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func (x *exchange) sendJSON(status int, value any) error {
	text, err := marshal(value)
	if err != nil {
		return err
	}
	return x.send(status, "application/json", text)
}

func (x *exchange) send(status int, contentType string, body []byte) error {
	x.response.Header().Set("Content-Type", contentType)
	x.response.Header().Set("Content-Length", fmt.Sprint(len(body)))
	x.response.WriteHeader(status)
	return x.write(body)
}

// openStream makes the response a stream of server-sent events.
func (x *exchange) openStream() error {
	x.streams = true
	x.response.Header().Set("Content-Type", "text/event-stream")
	x.response.Header().Set("Cache-Control", "no-cache")
	x.response.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold the events back.
	return x.write(nil)
}

func (x *exchange) sendEvent(value any) error {
	text, err := marshal(value)
	if err != nil {
		return err
	}
	return x.write(fmt.Appendf(nil, "data: %s\n", text))
}

// fail sends an error as the response, or as the last event of a stream. Nothing can be done if that fails too.
func (x *exchange) fail(err error) {
	x.failure = asAPIError(err)
	body := map[string]*apiError{"error": x.failure}
	switch {
	case x.streams:
		_ = x.sendEvent(body)
	case x.response.Header().Get("Content-Length") != "":
		// The error is that the response could not be sent.
	default:
		if x.failure.status == http.StatusTooManyRequests {
			x.response.Header().Set("Retry-After", "1")
		}
		_ = x.sendJSON(x.failure.status, body)
	}
}
