package model_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

type matrix = tensor.Tensor[float32]

const none = pool.None

// fixtures are the names of the folders that the scripts in testdata make.
var fixtures = func() (names []string) {
	results, _ := filepath.Glob("testdata/*/expected.safetensors") // The pattern is well formed.
	for _, path := range results {
		names = append(names, filepath.Base(filepath.Dir(path)))
	}
	return names
}()

// A fixture is a model, and what transformers computes from it.
type fixture struct {
	*testing.T
	*model.Model
	tokens []int
	want   *tensor.Tensor[float64] // the logits of each token
	greedy []int                   // the continuation of the first promptTokens
}

const promptTokens = 7

func dirOf(name string) string { return filepath.Join("testdata", name) }

// copyOf returns a copy of a fixture, for a test to edit.
func copyOf(t *testing.T, name string) folder.Copy { return folder.CopyOf(t, dirOf(name)) }

func openOn(t *testing.T, dir string, opt model.Options, kernels simd.Set) fixture {
	t.Helper()
	m, err := model.LoadOn(dir, opt, kernels)
	require.NoError(t, err)
	expected, err := checkpoint.Open(filepath.Join(dir, "expected.safetensors"))
	require.NoError(t, err)
	entry := func(name string) safetensors.Entry {
		e, err := expected.Entry(name)
		require.NoError(t, err)
		return e
	}

	f := fixture{T: t, Model: m}
	f.tokens, err = safetensors.LoadInts(entry("tokens"))
	require.NoError(t, err)
	f.greedy, err = safetensors.LoadInts(entry("greedy"))
	require.NoError(t, err)
	f.want, err = safetensors.Load[float64](entry("logits"))
	require.NoError(t, err)
	return f
}

func open(t *testing.T, dir string) fixture {
	t.Helper()
	return openOn(t, dir, model.Options{}, simd.Fastest())
}

func eachFixture(t *testing.T, test func(fixture)) {
	require.NotEmpty(t, fixtures)
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) { test(open(t, dirOf(name))) })
	}
}

// between returns the route of one sequence.
func between(from, to int) pool.Route { return pool.Route{From: []int{from}, To: []int{to}} }

// errorOf returns the largest relative error of a row of logits, for the tokens from first on.
func (f fixture) errorOf(logits *matrix, first int) float64 {
	diff, err := ref.Compare(logits, f.want.Slice(0, first, first+logits.Dim(0)), 0)
	require.NoError(f, err)
	return diff.Max()
}

const tolerance = 5e-5

// A span is the fixture's tokens from start up to end.
type span struct{ start, end int }

func (f fixture) sequences(spans ...span) (sequences [][]int, tokens int) {
	for _, s := range spans {
		sequences = append(sequences, f.tokens[s.start:s.end])
		tokens += s.end - s.start
	}
	return sequences, tokens
}

// logits runs each span as a sequence, and returns the logits of all the tokens.
func (f fixture) logits(states *model.States, route pool.Route, spans ...span) *matrix {
	f.Helper()
	sequences, tokens := f.sequences(spans...)
	logits := tensor.New[float32](tokens, f.Vocabulary())
	require.NoError(f, f.ServeAll(f.Context(), logits, sequences, states, route))
	return logits
}

// serveAll is like logits, and holds them to those of transformers.
func (f fixture) serveAll(states *model.States, route pool.Route, spans ...span) *matrix {
	f.Helper()
	logits := f.logits(states, route, spans...)
	var row int
	for _, s := range spans {
		if rows := s.end - s.start; rows > 0 {
			require.LessOrEqual(f, f.errorOf(logits.Slice(0, row, row+rows), s.start), tolerance, "of %v", s)
			row += rows
		}
	}
	return logits
}

// serve runs each span as a sequence, and checks the logits of its last token.
func (f fixture) serve(states *model.States, route pool.Route, spans ...span) *matrix {
	f.Helper()
	sequences, _ := f.sequences(spans...)
	logits := tensor.New[float32](len(spans), f.Vocabulary())
	require.NoError(f, f.Serve(f.Context(), logits, sequences, states, route))
	for n, s := range spans {
		row := logits.Slice(0, n, n+1)
		if s.start == s.end {
			require.Equal(f, make([]float32, f.Vocabulary()), row.Data(), "an empty sequence has no logits")
		} else {
			require.LessOrEqual(f, f.errorOf(row, s.end-1), tolerance, "of %v", s)
		}
	}
	return logits
}

func (f fixture) whole() span { return span{0, len(f.tokens)} }

func (f fixture) requirePrefill() {
	f.Helper()
	f.serveAll(f.NewStates(0), between(none, none), f.whole())
}

// saved returns the bytes of some slots.
func (f fixture) saved(states *model.States, slots ...int) []byte {
	var file bytes.Buffer
	for _, slot := range slots {
		require.NoError(f, states.Save(&file, slot))
	}
	return file.Bytes()
}
