package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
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
