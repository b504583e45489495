package gsa

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogGrowthIsFinerThanFloat32(t *testing.T) {
	for own := 1e-40; own < 1e6; own *= 1.05 {
		require.InEpsilon(t, math.Log1p(own/3), logGrowth(3, own), 2e-10)
	}
	require.Zero(t, logGrowth(3, 0))
	require.Equal(t, math.Inf(1), logGrowth(0, 1))
}
