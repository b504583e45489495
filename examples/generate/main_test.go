package main

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const fixture = "../../layer/testdata/mamba2"

func TestGreedyTokensMatchTransformers(t *testing.T) {
	data, err := os.ReadFile(fixture + "/greedy.json")
	require.NoError(t, err)
	var want struct{ Prompt, Tokens []int }
	require.NoError(t, json.Unmarshal(data, &want))
	require.Greater(t, len(slices.Compact(slices.Clone(want.Tokens))), 20, "a constant continuation would prove little")

	got, err := generate(fixture, want.Prompt, len(want.Tokens))
	require.NoError(t, err)
	require.Equal(t, want.Tokens, got)
}

func TestBadPrompts(t *testing.T) {
	_, err := generate(fixture, []int{16}, 1)
	require.ErrorContains(t, err, "token 16 is outside the vocabulary of 16")
	_, err = generate("../../layer/testdata/minimax", []int{1}, 1)
	require.ErrorContains(t, err, "no tensor backbone.embeddings.weight")
}
