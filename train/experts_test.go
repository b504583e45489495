package train

import (
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
)

const (
	kimi    = served + "kimi_linear-ranks" // whose config ties the head, although transformers does not
	miniMax = served + "minimax"

	withRouterLoss = `"output_router_logits": true, "router_aux_loss_coef": 0.3`
)

func TestTheRoutersLossMatchesTransformers(t *testing.T) {
	results, err := filepath.Glob("testdata/balanced/*.safetensors")
	require.NoError(t, err)
	require.NotEmpty(t, results)
	for _, path := range results {
		name := strings.TrimSuffix(filepath.Base(path), ".safetensors")
		t.Run(name, func(t *testing.T) {
			dir := folder.CopyOf(t, served+name).Add(withRouterLoss).Dir
			for _, opt := range []Options{{}, {Recompute: true}} {
				requireGradients(t, readFixture(t, path), mustLoad(t, dir, opt))
			}
		})
	}
}

// With fewer experts than workers, each expert has several workers of its own.
func TestTheBitsOfExpertsDoNotDependOnTheWorkers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(9))
	const sizes = `"hidden_size": 130, "intermediate_size": 140, "moe_intermediate_size": 70, `
	for _, fixture := range []string{kimi, miniMax} {
		dir := folder.CopyOf(t, fixture).Add(sizes + withRouterLoss).Dir
		run := func(workers int) (float64, snapshot) {
			m, err := New(dir, 1, Options{Workers: workers})
			require.NoError(t, err)
			loss := mustBackward(t, m, randomBatch(m, 200, 3, 70))
			return loss, gradients(m)
		}
		wantLoss, want := run(1)
		for _, workers := range []int{3, 9} {
			loss, got := run(workers)
			require.Equal(t, wantLoss, loss)
			require.Equal(t, want, got)
		}
	}
}

func TestNoiseIsRefused(t *testing.T) {
	for key, fixture := range map[string]string{
		"router_jitter_noise": miniMax,
		"hidden_dropout":      served + "nemotron_h-experts",
	} {
		dir := folder.CopyOf(t, fixture).Add(`"` + key + `": 0.1`).Dir
		_, err := Load(dir, Options{})
		require.ErrorContains(t, err, key+" is 0.1")
		_, err = New(dir, 0, Options{})
		require.ErrorContains(t, err, key+" is 0.1")
	}
}

func savedTensors(t *testing.T, m *Model) fixture {
	dir := t.TempDir()
	require.NoError(t, m.Save(dir))
	return readFixture(t, filepath.Join(dir, weightsName))
}

func TestAHeadThatTransformersNeverTiesIsSaved(t *testing.T) {
	m, err := New(kimi, 0, Options{})
	require.NoError(t, err)
	require.Contains(t, slices.Collect(maps.Keys(savedTensors(t, m))), "lm_head.weight")
}

func TestANewModelHasTheTensorsThatTransformersSaves(t *testing.T) {
	for _, name := range []string{"kimi_linear", "minimax", "nemotron_h-experts"} {
		m, err := New(served+name, 0, Options{})
		require.NoError(t, err)
		want, got := readFixture(t, filepath.Join(served, name, weightsName)), savedTensors(t, m)
		require.Equal(t, slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)))
		for tensor, entry := range want {
			require.Equal(t, entry.Shape, got[tensor].Shape, tensor)
		}
	}
}

// transformers uses the tables that it loads, so rounded ones would give it other logits.
func TestMiniMaxSavesExactTables(t *testing.T) {
	const mixer, bfloat16Error = "model.layers.0.self_attn.", 1.0 / 256
	rounded := readFixture(t, filepath.Join(miniMax, weightsName))
	saved := savedTensors(t, mustLoad(t, miniMax, Options{}))
	for _, table := range []string{"slope_rate", "query_decay", "key_decay", "diagonal_decay"} {
		want, got := rounded.floats(t, mixer+table), saved.floats(t, mixer+table)
		requireClose(t, want, got, bfloat16Error, table)
		require.NotEqual(t, want, got, table)
	}
}

func TestHugeTablesAreRefused(t *testing.T) {
	_, err := Load(folder.CopyOf(t, miniMax).Add(`"block_size": 60000`).Dir, Options{})
	require.ErrorContains(t, err, "block_size is 60000")
}
