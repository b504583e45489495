package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// A signalError means that a signal has stopped the command, which has nothing more to report.
type signalError struct{ number int }

var (
	errHungUp      = signalError{number: 1} // SIGHUP: the terminal is gone
	errInterrupted = signalError{number: 2} // SIGINT: Ctrl-C
)

func (e signalError) Error() string { return fmt.Sprintf("stopped by signal %d", e.number) }

// status returns the exit status that shells report for a program that the signal has ended.
func (e signalError) status() int { return 128 + e.number }

// catch returns a context that any of some signals cancels, with a [signalError] as the cause. The signals
// stay caught until stop is called, so a second one cannot end the process while it saves.
func catch(parent context.Context, signals ...os.Signal) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, signals...)
	go func() {
		select {
		case caught := <-arrived:
			cancel(signalError{number: int(caught.(syscall.Signal))})
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(arrived)
		cancel(nil)
	}
}

// await returns the results of some work that cannot be cancelled. If the context is cancelled first,
// await abandons the work, which must then be harmless.
func await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		var nothing T
		return nothing, context.Cause(ctx)
	}
}

// A cancellableReader stops waiting for input when its context is cancelled.
type cancellableReader struct {
	ctx context.Context
	r   io.Reader
}

func (r cancellableReader) Read(data []byte) (int, error) {
	own := make([]byte, len(data)) // An abandoned read must not write to the caller's memory.
	n, err := await(r.ctx, func() (int, error) { return r.r.Read(own) })
	return copy(data, own[:n]), err
}

// A cancellableWriter stops waiting for a reader that has stalled, a second after its context is cancelled.
type cancellableWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w cancellableWriter) Write(data []byte) (int, error) {
	patience, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	stop := context.AfterFunc(w.ctx, func() {
		time.AfterFunc(time.Second, func() { giveUp(errors.New("nothing reads it")) })
	})
	defer stop()

	own := slices.Clone(data)
	return await(patience, func() (int, error) { return w.w.Write(own) })
}
