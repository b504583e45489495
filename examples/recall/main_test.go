package main

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecallIsLearned(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	train := func(learnGate bool) (first, last float64) {
		random := rand.New(rand.NewPCG(1, 2))
		m := newModel(random)
		gate := m.gate
		first = m.learn(newBatch(random))
		for range steps {
			if !learnGate {
				m.gate = gate
			}
			last = m.learn(newBatch(random))
		}
		return first, last
	}
	first, last := train(true)
	require.InDelta(t, 1.0/values, first, 0.04)
	require.Greater(t, last, 0.95)
	_, frozen := train(false)
	require.Less(t, frozen, 0.8, "the task must need the gate's gradient")
}
