//go:build !race

// The race detector makes sync.Pool drop what it is given.

package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWarmCallsDoNotAllocate(t *testing.T) {
	// Kernels use a contiguous matrix where it lies, and a transposed one through scratch.
	for _, matrix := range []func() *floats{
		func() *floats { return normal(1, tokens, channels) },
		func() *floats { return normal(1, channels, tokens).Permute(1, 0) },
	} {
		dst, dy, x := matrix(), matrix(), matrix()
		for name, p := range newPieces() {
			var err error
			allocations := testing.AllocsPerRun(10, func() {
				err = p.forward(dst, x, 1)
				if err == nil && p.backward != nil {
					err = p.backward(dst, dy, x, 1)
				}
			})
			require.NoError(t, err, name)
			require.Zero(t, allocations, name)
		}
	}
}
