//go:build !race

// The race detector makes sync.Pool drop what it is given.

package attention_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// scratch returns the floats that a call allocates when no earlier call's scratch is left.
func scratch(t *testing.T, call func() error) float64 {
	runtime.GC() // Two collections empty a sync.Pool.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, call())
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / 4
}

// The packages' docs say how much scratch each token takes. Rows are padded by a cache line.
func TestScratchForEachToken(t *testing.T) {
	const tokens, width, margin = 512, 16, 32
	oneWorker := rule.Options{Workers: 1}
	bothRules(t, func(t *testing.T, op *rule.Rule) {
		measure := func(tokens int) (forward, backward float64) {
			in, grad := synth.Spec{Rule: op, T: tokens, H: 1, K: width, V: width}.Make()
			d := rule.NewGradients(in)
			backward = scratch(t, func() error { return rule.BackwardInto(d, in, grad, oneWorker) })
			forward = scratch(t, func() error { return rule.ForwardInto(grad, in, oneWorker) })
			return forward, backward
		}
		forward, backward := measure(tokens)
		longForward, longBackward := measure(3 * tokens)

		solution := 0.0
		if op == rules.DeltaFormer {
			solution = 2*width + margin
		}
		require.LessOrEqual(t, (longForward-forward)/(2*tokens), solution+1)
		require.LessOrEqual(t, (longBackward-backward)/(2*tokens), solution+512+5*width+margin)
	})
}
