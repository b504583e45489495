package checkpoint

import (
	"errors"
	"fmt"
	"time"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// A load that meets a save tries again until it has used up both its attempts and its patience.
const (
	leastAttempts     = 3
	patience          = 10 * time.Second
	retryPause        = 5 * time.Millisecond // after the first attempt, and longer after each later one
	longestRetryPause = 100 * time.Millisecond
)

// Load opens the checkpoint in a folder or a GGUF file, and returns what read makes of it. It writes nothing.
//
// All that read gets from the source is of one version, even while the folder is being saved. If that
// version is gone before read has finished, its reads fail, and Load calls it again with the next.
// So read must return any error that it meets, and must be fit to run more than once.
func Load[T any](dir string, read func(*Source) (T, error)) (T, error) {
	start := time.Now()
	for attempts := 1; ; attempts++ {
		var result T
		err := attempt(dir, func(s *Source) (err error) {
			result, err = read(s)
			return err
		})
		if err == nil {
			return result, nil
		}
		_, isBusy := errors.AsType[busyError](err)
		givesUp := attempts >= leastAttempts && time.Since(start) > patience
		if !isBusy || givesUp {
			var none T
			return none, untrusted.Printable(err)
		}
		time.Sleep(min(time.Duration(attempts)*retryPause, longestRetryPause))
	}
}

// A busyError is a failure that may pass, since the folder is being saved.
type busyError struct{ error }

func (e busyError) Unwrap() error { return e.error }

func changedError(dir string) error {
	return busyError{fmt.Errorf("%s %w; try again once it has been saved", dir, errChanged)}
}

func attempt(dir string, read func(*Source) error) error {
	if isFile(dir) {
		return attemptGGUF(dir, read)
	}
	s, err := openSource(dir)
	if err != nil {
		return err
	}
	s.hold()
	defer s.release()
	if err := s.checkFinished(); err != nil {
		return err
	}
	isWhole := s.outlasts(s.possiblePause())
	if !isWhole {
		return changedError(dir)
	}

	err = read(s)
	if err == nil {
		return nil
	}
	// Any error may come from a file that is only half written.
	hasChanged := errors.Is(err, errChanged) || !s.outlasts(s.pauseAfterLastChange(briefGap))
	if hasChanged {
		return changedError(dir)
	}
	return err
}
