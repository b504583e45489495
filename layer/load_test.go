package layer_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/tensor"
)

// edited returns a copy of a fixture, with each pattern in its config replaced by the text after it.
func edited(t *testing.T, name string, edits ...string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	path := filepath.Join(dir, "config.json")
	config, err := os.ReadFile(path)
	require.NoError(t, err)
	for edit := range slices.Chunk(edits, 2) {
		require.Regexp(t, edit[0], string(config))
		config = regexp.MustCompile(edit[0]).ReplaceAllLiteral(config, []byte(edit[1]))
	}
	require.NoError(t, os.WriteFile(path, config, 0o666))
	return dir
}

// editTensors rewrites a folder's one file of weights.
func editTensors(t *testing.T, dir string, edit func(map[string]safetensors.Entry)) string {
	path := filepath.Join(dir, "model.safetensors")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := safetensors.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	edit(file.Tensors)
	changed, err := io.ReadAll(file.Reader())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, changed, 0o666))
	return dir
}

const layerTypes = `"layer_types": \[[^\]]*\]`

func TestConfigsAsPublished(t *testing.T) {
	for dir, want := range map[string][]int{
		"testdata/qwen3_5_moe": {1, 2},
		edited(t, "mamba2", `\{\s*"__float__": "Infinity"\s*\}`, "Infinity", `"dtype"`, `"note": "a \" NaN", "dtype"`, "\n", "\r\n"): {0, 1, 2},
		edited(t, "qwen3_next", layerTypes, `"full_attention_interval": 3`):                                                          {0, 1},
		edited(t, "minimax", layerTypes, `"attn_type_list": [0, 0, 1]`):                                                              {0, 1},
		edited(t, "kimi_linear", `"linear_(num_heads|head_dim|conv_kernel_dim)": \d+,`, "", layerTypes,
			`"linear_attn_config": {"full_attn_layers": [3], "kda_layers": [1, 2], "head_dim": 6, "num_heads": 3, "short_conv_kernel_size": 4}`): {0, 1},
	} {
		indices, err := layer.Indices(dir)
		require.NoError(t, err)
		require.Equal(t, want, indices)
		open(t, dir).requirePrefill()
	}
}

func TestWeightsOfMixedTypes(t *testing.T) {
	open(t, editTensors(t, edited(t, "qwen3_5_text"), func(tensors map[string]safetensors.Entry) {
		for name, entry := range tensors {
			if strings.HasSuffix(name, "in_proj_a.weight") || strings.HasSuffix(name, "A_log") {
				wide, err := safetensors.Load[float32](entry)
				require.NoError(t, err)
				tensors[name] = safetensors.FromTensor(wide)
			}
		}
	})).requirePrefill()
}

func TestOtherLayersShardsAreNotRead(t *testing.T) {
	dir := edited(t, "qwen3_next")
	index, err := os.ReadFile(filepath.Join(dir, "model.safetensors.index.json"))
	require.NoError(t, err)
	shards, err := filepath.Glob(filepath.Join(dir, "model-*"))
	require.NoError(t, err)
	removed := 0
	for _, shard := range shards {
		if !regexp.MustCompile(`layers\.1\.linear_attn\S* "` + filepath.Base(shard)).Match(index) {
			require.NoError(t, os.Remove(shard))
			removed++
		}
	}
	require.NotZero(t, removed)
	open(t, dir).requirePrefill()
}

func TestLoadNamesTheCause(t *testing.T) {
	const skip = "backbone.layers.1.mixer.D"
	withTensors := func(edit func(map[string]safetensors.Entry)) string { return editTensors(t, edited(t, "mamba2"), edit) }
	for message, dir := range map[string]string{
		"config.json":                     t.TempDir(),
		"config.json: invalid character":  edited(t, "mamba2", `"mamba2"`, "mamba2"),
		`unknown model_type "llama"`:      edited(t, "mamba2", `"mamba2"`, `"llama"`),
		"has a quantization_config":       edited(t, "qwen3_5_moe", `"architectures"`, `"quantization_config": {"quant_method": "fp8"}, "architectures"`),
		`hidden_act is "gelu"`:            edited(t, "mamba2", `"silu"`, `"gelu"`),
		"hidden_size is missing or is 0":  edited(t, "mamba2", `"hidden_size"`, `"width"`),
		"state_size is missing or is -7":  edited(t, "mamba2", `"state_size": `, `"state_size": -`),
		"want a multiple of n_groups":     edited(t, "mamba2", `"n_groups": 1`, `"n_groups": 3`),
		"time_step_limit is [0 NaN]":      edited(t, "mamba2", "Infinity", "NaN"),
		"layer_types has 3 entries":       edited(t, "minimax", `"num_hidden_layers": 3`, `"num_hidden_layers": 4`),
		"layer 1 is out of range":         edited(t, "mamba2", `"num_hidden_layers": 3`, `"num_hidden_layers": 1`),
		"layer 1 has full softmax":        edited(t, "minimax", `"linear_attention"`, `"full_attention"`),
		"no tensor under layers.1.mixer.": withTensors(func(m map[string]safetensors.Entry) { clear(m) }),
		"has no tensor " + skip:           withTensors(func(m map[string]safetensors.Entry) { delete(m, skip) }),
		skip + " has type I8, want BF16, F16 or F32: quantised": withTensors(func(m map[string]safetensors.Entry) {
			m[skip] = safetensors.FromBytes("I8", []int{4}, make([]byte, 4))
		}),
		"conv1d.weight has shape [62 1 4], and the config makes it [62 5]": edited(t, "mamba2", `"conv_kernel": 4`, `"conv_kernel": 5`),
	} {
		_, err := layer.Load(dir, 1)
		require.ErrorContains(t, err, message)
	}
}

func TestLayerHoldsLittleMoreThanItsWeights(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	dir := t.TempDir()
	size, err := synth.WriteQwenLayer(dir)
	require.NoError(t, err)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	l, err := layer.Load(dir, 0)
	require.NoError(t, err)
	held := (heap() - before) / float64(size)
	t.Logf("%.3f times its tensors", held)
	require.InDelta(t, 1, held, 0.1)

	// This is the layer that package bench times. Its prefill and its steps take different kernels.
	x := random.Fill(rand.New(rand.NewPCG(1, 1)), (*rand.Rand).NormFloat64, 200, l.Hidden())
	whole, err := l.Forward(x, gla.Options{})
	require.NoError(t, err)
	f, states := fixture{t, l, x, tensor.Convert[float64](whole)}, l.NewStates(1)
	for token := range 40 {
		f.serve(states, inPlace, [2]int{token, token + 1})
	}
	f.serve(states, inPlace, [2]int{40, 200})
}
