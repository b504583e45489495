package layer

import (
	"fmt"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
)

// isSafe reports whether a sequence's tokens and its state are too small for anything to overflow.
func (c *call) isSafe(s block.Stretch) bool {
	if c.startsLarge(s) {
		return false
	}
	return s.Len == 0 || c.gauge.LargestNorm(c.layer.kernels, c.x.RowRange(s.Start, s.Len)) <= c.layer.safeNorm
}

func (c *call) startsLarge(s block.Stretch) bool {
	return s.From != pool.None && c.states.large[s.From]
}

// screen returns an error if a sequence would put a NaN or an Inf in its output or its state.
// It writes to neither.
func (c *call) screen(s block.Stretch) error {
	if s.Len == 0 {
		return nil
	}
	x := c.x.RowRange(s.Start, s.Len)
	if e, found := c.gauge.FindNotFinite(c.layer.kernels, x); found {
		return tokenError(fmt.Sprintf("x has %v at [%d %d], want finite numbers", e.Value, s.Start+e.Row, e.Col))
	}
	if !c.staysFinite(s) {
		cause := "x is"
		if c.startsLarge(s) {
			cause = fmt.Sprintf("x, or what earlier tokens left in slot %d, is", s.From)
		}
		return tokenError(fmt.Sprintf("%s so large in rows %d to %d that the result overflows float32",
			cause, s.Start, s.Start+s.Len-1))
	}
	return nil
}

// staysFinite runs a sequence on a copy of its state, and reports whether all went well. The
// safe norm is far below what most tokens can bear, so only a trial can tell.
func (c *call) staysFinite(s block.Stretch) bool {
	fork := c.states.pool.Fork(s.From)
	for b := range s.Batches(c.layer.batchTokens) {
		y, err := c.mix(b, fork)
		if err != nil {
			return false // an overflow made a gate NaN
		}
		if _, found := c.gauge.FindNotFinite(c.layer.kernels, simd.AsView(y)); found {
			return false
		}
	}
	return fork.IsFinite(0)
}

// A tokenError is about the values in x.
type tokenError string

func (e tokenError) Error() string { return string(e) }

// Unwrap returns the error that the operators give for the gates that such tokens make.
func (tokenError) Unwrap() error { return gla.ErrGate }
