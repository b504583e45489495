package graph

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// Shift returns the convolution that gives each token the one before it, or zeros if there is none. Its two
// taps are fixed at 1 and 0.
func (l Loader) Shift(channels int) *Conv {
	taps := []float32{1, 0}
	c := &Conv{history: l.History(len(taps)-1, channels)}
	if l.err != nil {
		return nil
	}
	l.summary.shifts = true
	c.kernel = neural.NewConv(l.options.Kernels, channels, len(taps), neural.Identity)
	c.kernel.SetRows(0, simd.AsView(simd.RowOf(taps).Repeat(channels)))
	return c
}
