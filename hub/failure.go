package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

var (
	errUnreachable = errors.New("the hub cannot be reached")
	errStalled     = errors.New("the connection has stalled")
	errNoModel     = errors.New("the hub has no such model")
	errNoEntry     = errors.New("the hub has no such file")

	// A mirror may answer 404 without saying whether it lacks the model, the revision or the file.
	errNotFound = errors.New("the hub answers 404 Not Found")
)

// A transientError is a failure that may be gone at the next try.
type transientError struct {
	error
	wait time.Duration // how long the hub asks to be left alone, or 0
}

func (e transientError) Unwrap() error { return e.error }

func (c *client) unreachable(cause error) error {
	return transientError{error: fmt.Errorf("%w at %s (%w)", errUnreachable, c.endpoint.Host, cause)}
}

func (c *client) notAHub(name, fact, value string) error {
	return fmt.Errorf("%s gives %s the %s %.100q, which no hub would; check HF_ENDPOINT and any proxy",
		c.endpoint.Host, name, fact, value)
}

// refusal explains an answer whose status is an error.
func (c *client) refusal(response *http.Response) error {
	const logIn = `set HF_TOKEN or run "hf auth login"`
	status := response.StatusCode
	code := response.Header.Get("X-Error-Code")
	message := response.Header.Get("X-Error-Message")
	switch {
	case code == "GatedRepo":
		return fmt.Errorf("the model is gated; ask for access at %s/%s, and %s",
			c.endpoint.Redacted(), c.repository, logIn)
	case code == "RevisionNotFound":
		return errors.New("the model has no such branch, tag or commit")
	case code == "EntryNotFound":
		return errNoEntry
	case message == "Invalid credentials in Authorization header":
		return errors.New("the hub does not accept the token; " + logIn)
	case code == "RepoNotFound" || status == http.StatusUnauthorized:
		return fmt.Errorf("%w; check its spelling, or if it is private, %s", errNoModel, logIn)
	case status == http.StatusNotFound:
		return errNotFound
	}

	err := fmt.Errorf("the hub answers %d %s", status, http.StatusText(status))
	if message != "" {
		err = fmt.Errorf("%w: %.300q", err, message)
	}
	isBusy := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	if isBusy || status >= http.StatusInternalServerError {
		return transientError{error: err, wait: requestedWait(response.Header)}
	}
	return err
}

// spentLimit matches a RateLimit header that has no requests left, and the seconds until it has more.
var spentLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

func requestedWait(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if match := spentLimit.FindStringSubmatch(header.Get("RateLimit")); match != nil {
		value = match[1]
	}
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // What is no number gives 0, and too large a one the largest.
	return time.Duration(seconds) * time.Second
}

const (
	mostTries   = 6
	longestWait = 10 * time.Minute // The hub counts requests in windows of five minutes.
)

// firstWait is the pause after a first failure, if the hub asks for none. Tests shorten it.
var firstWait = 500 * time.Millisecond

// retry calls try until it succeeds, fails for good, or has been called so many times.
func retry[T any](ctx context.Context, tries uint, notify func(string), try func() (T, error)) (T, error) {
	var failure error
	operation := func() (T, error) {
		result, err := try()
		failure = err
		transient, isTransient := errors.AsType[transientError](err)
		switch {
		case !isTransient:
			return result, backoff.Permanent(err)
		case transient.wait > longestWait:
			failure = fmt.Errorf("%w, and asks for a wait of %v", err, transient.wait.Round(time.Second))
			return result, backoff.Permanent(failure)
		case transient.wait > 0:
			return result, &backoff.RetryAfterError{Duration: transient.wait}
		}
		return result, err
	}
	announce := func(_ error, wait time.Duration) {
		notify(fmt.Sprintf("%v; trying again in %.1f s", failure, wait.Seconds()))
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval = firstWait
	result, err := backoff.Retry(ctx, operation,
		backoff.WithBackOff(waits), backoff.WithMaxTries(tries),
		backoff.WithMaxElapsedTime(0), backoff.WithNotify(announce))
	if err != nil && ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	return result, failure
}
