package layer_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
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

// A folder is a copy of a fixture, for a test to edit.
type folder struct {
	t   *testing.T
	dir string
}

func copyOf(t *testing.T, name string) folder {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	return folder{t, dir}
}

// replace replaces each match of a pattern in the config.
func (f folder) replace(pattern, text string) folder {
	return f.replaceIn("config.json", pattern, text)
}

func (f folder) replaceIn(file, pattern, text string) folder {
	path := filepath.Join(f.dir, file)
	content, err := os.ReadFile(path)
	require.NoError(f.t, err)
	require.Regexp(f.t, pattern, string(content))
	content = regexp.MustCompile(pattern).ReplaceAllLiteral(content, []byte(text))
	require.NoError(f.t, os.WriteFile(path, content, 0o666))
	return f
}

// add puts keys at the end of the config, where they win over earlier ones.
func (f folder) add(keys string) folder { return f.replace(`\}\s*$`, ", "+keys+"}") }

type entries = map[string]safetensors.Entry

// editTensors rewrites the folder's one file of weights.
func (f folder) editTensors(edit func(entries)) folder {
	path := filepath.Join(f.dir, "model.safetensors")
	data, err := os.ReadFile(path)
	require.NoError(f.t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(f.t, err)
	edit(file.Tensors)
	require.NoError(f.t, file.Write(path))
	return f
}

// set adds or replaces a tensor.
func (f folder) set(name string, entry safetensors.Entry) folder {
	return f.editTensors(func(tensors entries) { tensors[name] = entry })
}

func (f folder) remove(name string) folder {
	return f.editTensors(func(tensors entries) { delete(tensors, name) })
}

// setLast makes a tensor float32, and changes its last element.
func (f folder) setLast(name string, value float64) folder {
	x := read[float32](f.t, f.dir, name)
	x.Data()[len(x.Data())-1] = float32(value)
	return f.set(name, safetensors.FromTensor(x))
}

// rename replaces parts of the tensors' names, as [strings.NewReplacer] does.
func (f folder) rename(pairs ...string) folder {
	return f.editTensors(func(tensors entries) {
		renamed := entries{}
		for name, entry := range tensors {
			renamed[strings.NewReplacer(pairs...).Replace(name)] = entry
		}
		clear(tensors)
		maps.Copy(tensors, renamed)
	})
}

// vector returns a float32 tensor of one axis.
func vector(values ...float32) safetensors.Entry {
	x := tensor.New[float32](len(values))
	copy(x.Data(), values)
	return safetensors.FromTensor(x)
}
