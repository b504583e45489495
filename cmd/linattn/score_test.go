package main

import (
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A scoredText is a text, with the loss that transformers gives chatFolder on it.
type scoredText struct {
	Text          string
	Piece, Tokens int
	Loss          float64
}

func readScoredText(t *testing.T) (s scoredText) {
	require.NoError(t, checkpoint.ReadJSON(filepath.Join(chatFolder, "score.json"), &s))
	return s
}

// scoreOf returns the numbers in the JSON report on a text.
func scoreOf(t *testing.T, text string, flags ...string) map[string]float64 {
	args := slices.Concat([]string{"score", chatFolder, writeTemp(t, []byte(text)), "-json"}, flags)
	var report map[string]any
	require.NoError(t, json.Unmarshal([]byte(linattn(t, statusRight, args...)), &report))
	numbers := map[string]float64{}
	for key, value := range report {
		if number, ok := value.(float64); ok {
			numbers[key] = number
		}
	}
	return numbers
}

func TestScoreGivesTheLossOfTransformers(t *testing.T) {
	want := readScoredText(t)
	piece := "-piece=" + strconv.Itoa(want.Piece)
	report := scoreOf(t, want.Text, piece)
	assert.EqualValues(t, want.Tokens, report["tokens"])
	assert.InEpsilon(t, want.Loss, report["loss"], 1e-5)
	assert.InEpsilon(t, math.Exp(want.Loss), report["perplexity"], 1e-4)
	assert.NotContains(t, report, "kl")

	assert.Equal(t, report, scoreOf(t, "\uFEFF"+strings.ReplaceAll(want.Text, "\n", "\r\n"), piece))
	assert.Equal(t, report, scoreOf(t, want.Text+"More.", piece, "-tokens", strconv.Itoa(want.Tokens)))
	assert.EqualValues(t, 1024, scoreOf(t, want.Text)["piece"])
}

func TestScoreComparesAPrecisionWithFloat32(t *testing.T) {
	text := readScoredText(t).Text
	exact := scoreOf(t, text, "-precision", "float32")
	assert.Zero(t, exact["kl"])
	assert.EqualValues(t, 1, exact["agreement"])

	rounded := scoreOf(t, text, "-precision", "int8")
	assert.Equal(t, exact["perplexity"], rounded["float32_perplexity"])
	assert.NotEqual(t, exact["perplexity"], rounded["perplexity"])
	assert.True(t, 0 < rounded["kl"] && rounded["kl"] < 0.1, rounded)
	assert.True(t, 0.5 < rounded["agreement"] && rounded["agreement"] < 1, rounded)

	shown := linattn(t, statusRight, "score", chatFolder, writeTemp(t, []byte(text)), "-precision", "int8")
	assert.Regexp(t, `int8: [\d.]+\n.*float32: [\d.]+\nMean KL divergence from float32: [\d.]+.*\nSame first`, shown)
}

func TestDivergenceIsWeighedByItsFirstArgument(t *testing.T) {
	logs := func(p float64) []float32 { return []float32{float32(math.Log(p)), float32(math.Log(1 - p))} }
	assert.InEpsilon(t, math.Log(5.0/3), divergence(logs(0.5), logs(0.9)), 1e-6)
}

func TestScoreRefusesBadInput(t *testing.T) {
	file := func(text string) string { return writeTemp(t, []byte(text)) }
	for cause, args := range map[string][]string{
		"takes a model and a file":      nil,
		"missing.txt":                   {"missing.txt"},
		"has 1 tokens, want at least 2": {file("1")},
		"is not valid UTF-8":            {file("caf\xe9")},
		"-tokens is 1":                  {file("123"), "-tokens", "1"},
		"-piece is -1":                  {file("123"), "-piece", "-1"},
		"has only 1024 positions":       {file("123"), "-piece", "1025"},
		`the precision is "half"`:       {file("123"), "-precision", "half"},
	} {
		assert.Contains(t, linattn(t, statusUnusable, append([]string{"score", chatFolder}, args...)...), cause)
	}
}
