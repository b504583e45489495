package train

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
)

// served has the models of package model's tests. testdata/fixtures.py says what is made from them.
const served = "../model/testdata/"

const (
	qwen35    = served + "qwen3_5" // with tied embeddings, a padding token and a vision tower
	qwen3Next = "testdata/qwen3_next"
	falcon    = served + "falcon_h1-norm"
)

// eachModel tests every model for which there are expected results. Its folder is here or among those served.
func eachModel(t *testing.T, test func(t *testing.T, dir string)) {
	results, err := filepath.Glob("testdata/*.safetensors")
	require.NoError(t, err)
	var dirs []string
	for _, path := range results {
		own := strings.TrimSuffix(path, ".safetensors")
		candidates := []string{own, served + filepath.Base(own)}
		if i := slices.IndexFunc(candidates, exists); i >= 0 {
			dirs = append(dirs, candidates[i])
		}
	}
	require.NotEmpty(t, dirs)
	if testing.Short() {
		dirs = []string{qwen3Next, falcon} // which have most of the operations between them
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func mustLoad(t *testing.T, dir string, opt Options) *Model {
	m, err := Load(dir, opt)
	require.NoError(t, err)
	return m
}

func mustBackward(t *testing.T, m *Model, batch []Example) float64 {
	loss, err := m.Backward(t.Context(), batch)
	require.NoError(t, err)
	return loss
}

// A fixture is the tensors of a file.
type fixture map[string]safetensors.Entry

func readFixture(t *testing.T, path string) fixture {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	return file.Tensors
}

// expected returns what transformers computed from a model.
func expected(t *testing.T, dir string) fixture {
	return readFixture(t, "testdata/"+filepath.Base(dir)+".safetensors")
}

func (f fixture) floats(t *testing.T, name string) []float32 {
	x, err := safetensors.Load[float32](f[name])
	require.NoError(t, err, name)
	return x.Data()
}

func (f fixture) ints(t *testing.T, name string) []int {
	ints, err := safetensors.LoadInts(f[name])
	require.NoError(t, err, name)
	return ints
}

// fixedBatch returns the batch that all the fixtures were computed from.
func fixedBatch(t *testing.T) (batch []Example) {
	f := expected(t, qwen3Next)
	tokens, prompts := f.ints(t, "tokens"), f.ints(t, "prompts")
	for n, length := range f.ints(t, "lengths") {
		batch = append(batch, Example{Tokens: tokens[:length], Prompt: prompts[n]})
		tokens = tokens[length:]
	}
	return batch
}

// randomBatch returns examples of some lengths.
func randomBatch(m *Model, lengths ...int) (batch []Example) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, length := range lengths {
		tokens := make([]int, length)
		for i := range tokens {
			tokens[i] = r.IntN(m.Vocabulary())
		}
		batch = append(batch, Example{Tokens: tokens})
	}
	return batch
}

// requireClose fails unless the relative L2 error is within a bound, and so on any NaN.
func requireClose(t *testing.T, want, got []float32, bound float64, name string) {
	t.Helper()
	require.Len(t, got, len(want), name)
	var difference, norm float64
	for i := range want {
		difference = math.Hypot(difference, float64(got[i])-float64(want[i]))
		norm = math.Hypot(norm, float64(want[i]))
	}
	require.True(t, difference <= bound*norm, "%s has the relative error %.3g", name, difference/norm)
}

// A snapshot has a copy of one tensor for each parameter, by name.
type snapshot map[string][]float32

func gradients(m *Model) snapshot {
	s := snapshot{}
	for _, p := range m.Parameters() {
		if p.Gradient != nil {
			s[p.Name] = slices.Clone(p.Gradient.Data())
		}
	}
	return s
}

func values(m *Model) snapshot {
	s := snapshot{}
	for _, p := range m.Parameters() {
		s[p.Name] = slices.Clone(p.Value.Data())
	}
	return s
}

func find(t *testing.T, m *Model, name string) Parameter {
	parameters := m.Parameters()
	i := slices.IndexFunc(parameters, func(p Parameter) bool { return p.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return parameters[i]
}

// resized returns an untrained model with the config of qwen3Next, and some keys that replace its own.
func resized(t *testing.T, keys string, opt Options) *Model {
	m, err := New(folder.CopyOf(t, qwen3Next).Add(keys).Dir, 1, opt)
	require.NoError(t, err)
	return m
}
