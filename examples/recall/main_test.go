package main

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// train returns the accuracy before training and after it. It calls a function after each step.
func train(afterStep func(*model)) (first, last float64) {
	rng := rand.New(rand.NewPCG(1, 2))
	m := newModel(rng)
	first = m.learn(newBatch(rng))
	for range steps {
		afterStep(m)
		last = m.learn(newBatch(rng))
	}
	return first, last
}

func TestRecallIsLearned(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	first, last := train(func(*model) {})
	require.InDelta(t, 1.0/values, first, 0.04)
	require.Greater(t, last, 0.95)

	untrained := newModel(rand.New(rand.NewPCG(1, 2)))
	_, frozen := train(func(m *model) { m.gate = untrained.gate })
	require.Less(t, frozen, 0.8, "the task must need the gate's gradient")
}
