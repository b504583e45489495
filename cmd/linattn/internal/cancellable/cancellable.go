// Package cancellable stops waiting for work that takes no context, when a context is cancelled.
package cancellable

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

// Do returns the results of some work. If the context is cancelled first, Do returns the cause and
// abandons the work, which must then be harmless.
func Do[T any](ctx context.Context, work func() (T, error)) (T, error) {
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

// Reader returns a reader that stops waiting for input when the context is cancelled.
func Reader(ctx context.Context, r io.Reader) io.Reader { return reader{ctx: ctx, r: r} }

type reader struct {
	ctx context.Context
	r   io.Reader
}

func (r reader) Read(data []byte) (int, error) {
	own := make([]byte, len(data)) // An abandoned read must not write to the caller's memory.
	n, err := Do(r.ctx, func() (int, error) { return r.r.Read(own) })
	return copy(data, own[:n]), err
}

// Writer returns a writer that stops waiting for a stalled reader, a second after the context is cancelled.
func Writer(ctx context.Context, w io.Writer) io.Writer { return writer{ctx: ctx, w: w} }

type writer struct {
	ctx context.Context
	w   io.Writer
}

func (w writer) Write(data []byte) (int, error) {
	patience, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	stop := context.AfterFunc(w.ctx, func() {
		time.AfterFunc(time.Second, func() { giveUp(errors.New("nothing reads it")) })
	})
	defer stop()

	own := slices.Clone(data)
	return Do(patience, func() (int, error) { return w.w.Write(own) })
}
