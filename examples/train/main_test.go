package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tokenizer"
)

// tiny returns the settings of a short run on some text.
func tiny(t *testing.T, text string) settings {
	path := filepath.Join(t.TempDir(), "text")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return settings{
		text: path, out: t.TempDir(),
		family: defaultFamily, heads: 1,
		updates: 8, limit: time.Hour, compare: true,
	}
}

func TestSavedModelHasLearned(t *testing.T) {
	if testing.Short() {
		t.Skip("trains")
	}
	s := tiny(t, strings.Repeat("abc ", 200))
	var report strings.Builder
	require.NoError(t, run(t.Context(), &report, s))

	for _, precision := range []string{"\nFloat32", "\nInt8"} {
		_, line, _ := strings.Cut(report.String(), precision)
		var loss, divergence float64
		_, err := fmt.Sscanf(line, " loss %f KL from Float32 %f", &loss, &divergence)
		require.NoError(t, err, report.String())
		require.Less(t, loss, math.Log(256)-1, "an untrained model has the loss log 256")
		require.Less(t, divergence, 0.02)
	}
}

func TestTimeEndsTheRunAndEveryByteIsItsOwnToken(t *testing.T) {
	if testing.Short() {
		t.Skip("trains")
	}
	s := tiny(t, strings.Repeat("x", 2*passageBytes))
	s.limit, s.compare = time.Nanosecond, false
	var report strings.Builder
	require.NoError(t, run(t.Context(), &report, s))
	require.Equal(t, 1, strings.Count(report.String(), "update "))

	tok, err := tokenizer.Load(s.out)
	require.NoError(t, err)
	var text []byte
	for r := range rune(0x800) {
		text = utf8.AppendRune(text, r)
	}
	require.Equal(t, passage(text).tokens(), tok.Encode(string(text)))
}

func TestShortTextIsRefused(t *testing.T) {
	require.ErrorContains(t, run(t.Context(), nil, tiny(t, "short")), "the text has 5 bytes")
}

func TestEveryFamilyStartsNearChance(t *testing.T) {
	for family := range families {
		m, err := newModel(family, 1)
		require.NoError(t, err, family)
		loss, err := m.Loss(t.Context(), examplesOf([]passage{passage("some text")}))
		require.NoError(t, err, family)
		require.InDelta(t, math.Log(256), loss, 0.5, family)
	}
}

func TestUnknownFamilyIsRefused(t *testing.T) {
	s := tiny(t, strings.Repeat("x", 2*passageBytes))
	s.family = "gpt"
	require.ErrorContains(t, run(t.Context(), nil, s), `unknown family "gpt", want one of delta_net, `)
}

func TestSourcesLeaveOutTestsAndGeneratedFiles(t *testing.T) {
	text, err := readSources(fstest.MapFS{
		"a/a.go":          {Data: []byte("1")},
		"a/a_test.go":     {Data: []byte("2")},
		"a/testdata/b.go": {Data: []byte("3")},
		"a/tables.go":     {Data: []byte("// Code generated. DO NOT EDIT.")},
		"b/b.go":          {Data: []byte("4")},
	})
	require.NoError(t, err)
	require.Equal(t, "14", string(text))
}
