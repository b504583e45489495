//go:build !race

package model_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tensor"
)

// Package train has the other tests of adapters, since it makes them.
func TestAStepWithAnAdapterAllocatesNothing(t *testing.T) {
	m, err := model.Load("testdata/qwen3_5_moe", model.Options{Adapter: "../train/testdata/adapters/qwen3_5_moe"})
	require.NoError(t, err)
	states, logits, tokens := m.NewStates(1), tensor.New[float32](1, m.Vocabulary()), [][]int{{1}}
	inPlace := between(0, 0)
	require.Zero(t, testing.AllocsPerRun(10, func() { err = m.Serve(t.Context(), logits, tokens, states, inPlace) }))
	require.NoError(t, err)
}
