package train

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// adapters has those that PEFT wrote. testdata/adapters.py says what lies beside each.
const adapters = "testdata/adapters/"

// eachAdapter tests each of them, given the folders of its base and of itself.
func eachAdapter(t *testing.T, test func(t *testing.T, base, dir string)) {
	folders, err := os.ReadDir(adapters)
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, f := range folders {
		base, _, _ := strings.Cut(f.Name(), ".")
		t.Run(f.Name(), func(t *testing.T) { test(t, served+base, adapters+f.Name()) })
	}
}

func fromPEFT(t *testing.T, dir string) fixture { return readFixture(t, dir+"/expected.safetensors") }

func mustLoadAdapter(t *testing.T, base, dir string, opt Options) *Model {
	m, err := LoadAdapter(base, dir, opt)
	require.NoError(t, err)
	return m
}

// servedLogits returns those that package model gives for the last example of the fixed batch.
func servedLogits(t *testing.T, dir string, opt model.Options) []float32 {
	m, err := model.Load(dir, opt)
	require.NoError(t, err)
	tokens := fixedBatch(t)[2].Tokens
	logits := tensor.New[float32](len(tokens), m.Vocabulary())
	nowhere := pool.Route{From: []int{pool.None}, To: []int{pool.None}}
	require.NoError(t, m.ServeAll(t.Context(), logits, [][]int{tokens}, m.NewStates(0), nowhere))
	return logits.Data()
}

const logitsTolerance = 5e-5

// savedGradients returns an adapter's gradients as a file would have them, by saving them in place of its values.
func savedGradients(t *testing.T, m *Model) fixture {
	for _, p := range m.Parameters() {
		copy(p.Value.Data(), p.Gradient.Data())
	}
	dir := t.TempDir()
	require.NoError(t, m.Save(dir))
	return readFixture(t, filepath.Join(dir, "adapter_model.safetensors"))
}

func requireGradientsOfPEFT(t *testing.T, base, dir string, opt Options) {
	want, m := fromPEFT(t, dir), mustLoadAdapter(t, base, dir, opt)
	require.InDelta(t, want.floats(t, "loss")[0], mustBackward(t, m, fixedBatch(t)), 1e-5)
	got := savedGradients(t, m)
	require.Len(t, got, len(want)-2)
	for name, entry := range got {
		require.Equal(t, safetensors.F32, entry.Type)
		require.Equal(t, want["gradient/"+name].Shape, entry.Shape, name)
		requireClose(t, want.floats(t, "gradient/"+name), got.floats(t, name), 1e-4, name)
	}
}

func TestAdaptersMatchPEFT(t *testing.T) {
	eachAdapter(t, func(t *testing.T, base, dir string) {
		want := fromPEFT(t, dir).floats(t, "logits")
		requireClose(t, want, servedLogits(t, base, model.Options{Adapter: dir}), logitsTolerance, "logits")
		requireGradientsOfPEFT(t, base, dir, Options{})
		requireGradientsOfPEFT(t, base, dir, Options{Recompute: true})
	})
}
