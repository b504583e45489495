package layer

import (
	"context"
	"errors"
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
	"github.com/linattn/linattn/pool"
)

// runGuarded runs a call that may overflow. Its output waits in scratch until it is known to be whole.
func (c *call) runGuarded(w slots.Work) error {
	var scratch simd.Buffer
	y, staged := c.y, scratch.Mat(c.y.Rows, c.y.Cols)
	c.y = simd.AsView(staged)
	err := c.slots.Run(context.Background(), w)
	if err == nil {
		y.Store(c.layer.kernels, 0, staged)
	}
	if fault, ok := errors.AsType[*pool.SequenceError](err); ok {
		fault.Err = c.explain(c.slots.Sequence(fault.Sequence))
	}
	return err
}

// explain returns the cause of a sequence's overflow.
func (c *call) explain(s slots.Stretch) error {
	if _, e := neural.Gauge(c.layer.kernels, c.x.RowRange(s.Start, s.Len)); e != nil {
		return tokenError(fmt.Sprintf("x has %v at [%d %d], want finite numbers", e.Value, s.Start+e.Row, e.Col))
	}
	cause := "x is"
	if c.pool.IsLarge(s.From) {
		cause = fmt.Sprintf("x, or what earlier tokens left in slot %d, is", s.From)
	}
	return tokenError(fmt.Sprintf("%s so large in rows %d to %d that the result overflows float32",
		cause, s.Start, s.Start+s.Len-1))
}

// A tokenError is about the values in x.
type tokenError string

func (e tokenError) Error() string { return string(e) }

// Unwrap returns the error that the operators give for the gates that such tokens make.
func (tokenError) Unwrap() error { return gla.ErrGate }
