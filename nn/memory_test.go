//go:build !race

// The race detector makes sync.Pool drop what it is given.

package nn_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for name, forward := range newPieces(t).calls() {
		for _, dst := range layouts(t, filled(0, 50, 4)) {
			for _, x := range layouts(t, normal(1, 50, 4)) {
				var err error
				require.Zero(t, testing.AllocsPerRun(10, func() { err = forward(dst, x, 1) }), name)
				require.NoError(t, err)
			}
		}
	}
}
