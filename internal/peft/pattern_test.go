package peft

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
)

// Package train has the tests of whole adapters, which need a model.

func somePatterns(t *testing.T) *patterns {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte("{}"), 0o666))
	file, err := checkpoint.Load(dir, (*checkpoint.Source).Config)
	require.NoError(t, err)
	return newPatterns(file)
}

func TestAPatternThatBacktracksForEverIsRefused(t *testing.T) {
	p := somePatterns(t)
	p.left = time.Millisecond
	require.False(t, p.compile("target_modules", `(a+)+b`).matches(strings.Repeat("a", 60)))
	require.ErrorContains(t, p.file.Err(), "to match")
}

func TestTooManyPatternsAreRefused(t *testing.T) {
	p := somePatterns(t)
	p.count = mostPatterns - 1
	require.True(t, p.compile("rank_pattern", "a").matches("a"))
	require.False(t, p.compile("rank_pattern", "a").matches("a"))
	require.ErrorContains(t, p.file.Err(), "past the limit")
}
