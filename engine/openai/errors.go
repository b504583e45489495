package openai

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// statusClientGone is what nginx records for a client that left before its answer. No client sees it.
const statusClientGone = 499

// An apiError is an error as OpenAI's protocol reports it.
type apiError struct {
	status int

	Message   string  `json:"message"`
	Type      string  `json:"type"`
	Parameter *string `json:"param"`
	Code      string  `json:"code"`
}

func (e *apiError) Error() string { return e.Message }

// refusal returns an error with an HTTP status, and a code for programs to tell it by.
func refusal(status int, code, format string, args ...any) *apiError {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	// The message may quote the request, and may end up on a terminal.
	message := untrusted.Printable(fmt.Errorf(format, args...)).Error()
	return &apiError{status: status, Message: message, Type: kind, Code: code}
}

// about names the parameter that is at fault.
func (e *apiError) about(parameter string) *apiError {
	e.Parameter = &parameter
	return e
}

// invalid returns the error for a parameter's value, whose status is 413 if it wraps [untrusted.ErrLimit].
func invalid(parameter, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	if errors.Is(cause, untrusted.ErrLimit) {
		return tooLarge("%s: %v", parameter, cause).about(parameter)
	}
	return refusal(http.StatusBadRequest, "invalid_value", "%s: %v", parameter, cause).about(parameter)
}

// unsupported returns the error for a parameter that would change the answer in a way that is not implemented.
func unsupported(parameter, format string, args ...any) error {
	cause := fmt.Sprintf(format, args...)
	return refusal(http.StatusBadRequest, "unsupported_parameter", "%s: %s", parameter, cause).about(parameter)
}

func tooLarge(format string, args ...any) *apiError {
	return refusal(http.StatusRequestEntityTooLarge, "request_too_large", format, args...)
}

// asAPIError gives any error its status and its code.
func asAPIError(err error) *apiError {
	known, isKnown := errors.AsType[*apiError](err)
	switch {
	case isKnown:
		return known
	case errors.Is(err, engine.ErrTooLong):
		return refusal(http.StatusBadRequest, "context_length_exceeded", "%v", err)
	case errors.Is(err, engine.ErrRequest):
		return refusal(http.StatusBadRequest, "invalid_value", "%v", err)
	case errors.Is(err, untrusted.ErrLimit):
		return tooLarge("%v", err)
	case errors.Is(err, engine.ErrBusy):
		return refusal(http.StatusTooManyRequests, "rate_limit_exceeded", "%v", err)
	case errors.Is(err, engine.ErrClosed):
		return refusal(http.StatusServiceUnavailable, "shutting_down", "the server is shutting down")
	case errors.Is(err, context.DeadlineExceeded):
		return refusal(http.StatusGatewayTimeout, "timeout", "the request has run out of time")
	case errors.Is(err, context.Canceled):
		return refusal(statusClientGone, "cancelled", "the request was cancelled")
	}
	return refusal(http.StatusInternalServerError, "internal_error", "%v", err)
}
