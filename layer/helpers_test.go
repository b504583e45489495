package layer_test

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

type matrix = tensor.Tensor[float32]

const none = pool.None

var inPlace = pool.Route{From: []int{0}, To: []int{0}}

// fixtures are the folders that testdata/fixtures.py makes with transformers.
var fixtures = []string{
	"mamba2", "mamba2-groups", "minimax", "qwen3_next", "qwen3_5_text", "qwen3_5_moe", "kimi_linear",
	"granite", "falcon_h1", "nemotron_h", "gla", "delta_net", "gated_deltanet",
}

// A fixture is layer 1 of a checkpoint, and transformers' output for some tokens.
type fixture struct {
	*testing.T
	*layer.Layer
	x    *matrix
	want *tensor.Tensor[float64]
}

func read[E tensor.Float](t *testing.T, path, name string) *tensor.Tensor[E] {
	file, err := nn.Open(path)
	require.NoError(t, err)
	x, err := nn.Read[E](file, name)
	require.NoError(t, err)
	return x
}

func openOn(t *testing.T, dir string, kernels simd.Set) fixture {
	l, err := layer.LoadOn(dir, 1, kernels)
	require.NoError(t, err)
	expected := filepath.Join(dir, "expected.safetensors")
	return fixture{T: t, Layer: l, x: read[float32](t, expected, "x"), want: read[float64](t, expected, "y")}
}

func open(t *testing.T, dir string) fixture { return openOn(t, dir, simd.Fastest()) }

func eachFixtureOn(t *testing.T, kernels simd.Set, test func(fixture)) {
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) { test(openOn(t, filepath.Join("testdata", name), kernels)) })
	}
}

func eachFixture(t *testing.T, test func(fixture)) { eachFixtureOn(t, simd.Fastest(), test) }

// requireTokens holds each row of y to that of a token, from the first on.
func (f fixture) requireTokens(y *matrix, first int) {
	f.Helper()
	diff, err := ref.Compare(y, f.want.Slice(0, first, first+y.Dim(0)), 0)
	require.NoError(f, err)
	require.LessOrEqual(f, diff.Max(), 2e-5, "worst at %v", diff.Worst)
}

func (f fixture) requirePrefill() {
	f.Helper()
	y, err := f.Forward(f.x, gla.Options{})
	require.NoError(f, err)
	f.requireTokens(y, 0)
}

// A span is the fixture's tokens from start up to end.
type span struct{ start, end int }

// serve runs each span as a sequence, with y in the place of x. It checks y, and returns it.
func (f fixture) serve(states *layer.States, route pool.Route, spans ...span) *matrix {
	f.Helper()
	var data []float32
	offsets := []int{0}
	for _, s := range spans {
		data = append(data, f.x.Slice(0, s.start, s.end).Data()...)
		offsets = append(offsets, len(data)/f.Hidden())
	}
	x, err := tensor.FromSlice(data, len(data)/f.Hidden(), f.Hidden())
	require.NoError(f, err)
	require.NoError(f, f.Serve(x, x, offsets, states, route, gla.Options{}))
	for n, s := range spans {
		if s.start < s.end {
			f.requireTokens(x.Slice(0, offsets[n], offsets[n+1]), s.start)
		}
	}
	return x
}

// saved returns the bytes of a slot.
func (f fixture) saved(states *layer.States, slot int) []byte {
	var file bytes.Buffer
	require.NoError(f, states.Save(&file, slot))
	return file.Bytes()
}

// copyOf returns a copy of a fixture, for a test to edit.
func copyOf(t *testing.T, name string) folder.Copy {
	return folder.CopyOf(t, filepath.Join("testdata", name))
}
