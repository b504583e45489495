package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryRequestFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	e := newEngine()
	require.NoError(t, e.run(slots+1))
	require.Empty(t, e.running)
	require.Len(t, e.free, slots-1)
	require.Greater(t, e.tokens, 1000)
	for slot := range slots {
		require.NotZero(t, e.model.State.At(slot, 0, 0, 0), slot)
	}
}
