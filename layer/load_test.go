package layer_test

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/tensor"
)

// These start the names of the tensors of layer 1's mixer.
const (
	mamba = "backbone.layers.1.mixer."
	qwen  = "model.layers.1.linear_attn."
	kimi  = "model.layers.1.self_attn."
)

const layerTypes = `"layer_types": \[[^\]]*\]`

func TestWhichLayersAreLinear(t *testing.T) {
	const publishedKimi = `"linear_attn_config": {"full_attn_layers": [3], "kda_layers": [1, 2],
		"head_dim": 6, "num_heads": 3, "short_conv_kernel_size": 4, "gate_lower_bound": null}`
	for _, c := range []struct {
		folder.Copy
		want []int
	}{
		{copyOf(t, "qwen3_5_moe"), []int{1, 2}},
		{copyOf(t, "mamba2"), []int{0, 1, 2}},
		{copyOf(t, "qwen3_next").Replace(layerTypes, `"full_attention_interval": 3`), []int{0, 1}},
		{copyOf(t, "qwen3_next").Add(`"layer_types": ["attention", "mamba", "new"]`), []int{1}},
		{copyOf(t, "minimax").Replace(layerTypes, `"attn_type_list": [0, 0, 1]`), []int{0, 1}},
		{copyOf(t, "kimi_linear").Replace(`"linear_\w+": \d+,`, "").Replace(layerTypes, publishedKimi), []int{0, 1}},
	} {
		indices, err := layer.Indices(c.Dir)
		require.NoError(t, err)
		require.Equal(t, c.want, indices)
		open(t, c.Dir).requirePrefill()
	}
}

func TestDefaultsAreThoseOfTransformers(t *testing.T) {
	for modelType, linearLayers := range map[string]int{
		"mamba2": 64, "minimax": 16, "qwen3_next": 36, "qwen3_5": 24, "qwen3_5_moe": 30, "kimi_linear": 21,
	} {
		dir := t.TempDir()
		config := `{"model_type": "` + modelType + `", "text_config": null}`
		require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o666))
		indices, err := layer.Indices(dir)
		require.NoError(t, err)
		require.Len(t, indices, linearLayers, modelType)
	}
}

// withNewKimiNames returns the Kimi fixture as save_original_format=False saves it.
func withNewKimiNames(t *testing.T) folder.Copy {
	f := copyOf(t, "kimi_linear")
	var taps []float32
	for _, part := range []string{"q", "k", "v"} {
		name := kimi + part + "_conv1d.weight"
		taps = slices.Concat(taps, read[float32](t, f.Dir, name).Data())
		f.Remove(name)
	}
	stacked, err := tensor.FromSlice(taps, len(taps)/4, 1, 4)
	require.NoError(t, err)
	return f.Set(kimi+"conv1d.weight", safetensors.FromTensor(stacked)).
		Rename(".f_", ".forget_gate.f_", "A_log", "forget_gate.A_log", "dt_bias", "forget_gate.dt_bias")
}

func TestOtherWaysToSaveTheSameLayer(t *testing.T) {
	const mark = "\uFEFF"
	mixedTypes := copyOf(t, "qwen3_5_text")
	for _, name := range []string{qwen + "in_proj_z.weight", qwen + "A_log"} {
		mixedTypes.Set(name, safetensors.FromTensor(read[float32](t, mixedTypes.Dir, name)))
	}
	for name, f := range map[string]folder.Copy{
		"bare Infinity":    copyOf(t, "mamba2").Replace(`\{\s*"__float__": "Infinity"\s*\}`, "Infinity"),
		"byte-order marks": copyOf(t, "qwen3_next").Replace(`^`, mark).ReplaceIn("model.safetensors.index.json", `^`, mark),
		"null text_config": copyOf(t, "qwen3_5_text").Add(`"text_config": null, "quantization_config": null`),
		"unknown wrapper":  copyOf(t, "qwen3_5_moe").Add(`"model_type": "new", "hidden_size": 5, "hidden_act": "gelu"`),
		"swish gate":       copyOf(t, "qwen3_5_text").Add(`"output_gate_type": "swish"`),
		"old transformers": copyOf(t, "mamba2").Add(`"norm_before_gate": true, "rms_norm": true`),
		"no num_heads":     copyOf(t, "mamba2").Add(`"num_heads": null`),
		"mixed types":      mixedTypes,
		"new Kimi names":   withNewKimiNames(t),

		"another prefix": copyOf(t, "qwen3_5_text").Rename("model.", "language_model.model.").
			Set("mtp.layers.1.linear_attn.A_log", folder.Vector(1)),
		"vision tower": copyOf(t, "kimi_linear").Rename("model.", "text.").
			Set("vision.layers.1.self_attn.q_proj.weight", folder.Vector(1)),
	} {
		t.Run(name, func(t *testing.T) { open(t, f.Dir).requirePrefill() })
	}
}

// No library writes these configs, but each has only one meaning, and an earlier release loaded it.
func TestUnusualConfigsKeepLoading(t *testing.T) {
	wrapped := copyOf(t, "qwen3_5_text").Add(`"model_type": "qwen3_5"`)
	text, err := os.ReadFile(filepath.Join(wrapped.Dir, "config.json"))
	require.NoError(t, err)
	sizes := regexp.MustCompile(`"(hidden_size|num_hidden_layers)": \d+,`)
	wrapped.Add(`"text_config": ` + sizes.ReplaceAllString(string(text), ""))

	for name, f := range map[string]folder.Copy{
		"sizes outside text_config": wrapped,
		"least step below 0":        copyOf(t, "mamba2").Add(`"time_step_limit": [-Infinity, Infinity]`),
		"quantization is false":     copyOf(t, "mamba2").Add(`"quantization": false`),
		"short attn_type_list":      copyOf(t, "minimax").Add(`"layer_types": null, "attn_type_list": [1]`),
		"β is not doubled":          copyOf(t, "kimi_linear").Add(`"linear_attn_config": {"allow_neg_eigval": false}`),
	} {
		t.Run(name, func(t *testing.T) { open(t, f.Dir).requirePrefill() })
	}
}

// testdata/variants.py has what each of these should give.
func TestSettingsThatTransformersIgnores(t *testing.T) {
	skips := make([]float32, 48)
	for channel := range skips {
		skips[channel] = float32(channel) / 16
	}
	for name, f := range map[string]folder.Copy{
		"sigmoid_gate":           copyOf(t, "qwen3_5_text").Add(`"output_gate_type": "sigmoid"`),
		"bounded_gate":           copyOf(t, "kimi_linear").Add(`"linear_attn_config": {"gate_lower_bound": -5.0}`),
		"step_limit_and_epsilon": copyOf(t, "mamba2").Add(`"dt_limit": [0.05, 0.5], "norm_eps": 0.25`),
		"norm_before_gate":       copyOf(t, "mamba2").Add(`"norm_before_gate": true, "norm_eps": 1e-5`),
		"no_norm":                copyOf(t, "mamba2").Add(`"rmsnorm": false`).Remove(mamba + "norm.weight"),
		"skip_by_channel":        copyOf(t, "mamba2").Add(`"D_has_hdim": true`).Set(mamba+"D", folder.Vector(skips...)),
		"authors_slopes":         copyOf(t, "minimax").Add(`"model_type": "minimax_text_01"`),
	} {
		t.Run(name, func(t *testing.T) {
			for _, kernels := range testkit.Sets() {
				variant := openOn(t, f.Dir, kernels)
				variant.want = read[float64](t, "testdata/variants.safetensors", name)
				variant.requirePrefill()
			}
		})
	}
}

func TestOtherLayersShardsAreNotRead(t *testing.T) {
	dir := copyOf(t, "qwen3_next").Dir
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

func TestLoadNamesTheKey(t *testing.T) {
	for _, c := range []struct{ fixture, keys, message string }{
		{"mamba2", `"model_type": mamba2`, "config.json: invalid character"},
		{"mamba2", `"model_type": "llama"`, `unknown model_type "llama"`},
		{"mamba2", `"hidden_act": "gelu"`, `hidden_act is "gelu"`},
		{"mamba2", `"transformers_weights": "ema.safetensors"`, `transformers_weights is "ema.safetensors"`},
		{"mamba2", `"per_layer_config": {"1": {"n_groups": 2}}`, "per_layer_config is {"},
		{"mamba2", `"state_size": -7`, "state_size is -7"},
		{"mamba2", `"use_bias": "no"`, `use_bias is "no"`},
		{"mamba2", `"layer_norm_epsilon": -1`, "layer_norm_epsilon is -1"},
		{"mamba2", `"n_groups": 3`, "want a multiple of n_groups"},
		{"mamba2", `"time_step_limit": [0, NaN]`, "time_step_limit is [0,"},
		{"mamba2", `"time_step_limit": [-2, -1]`, "time_step_limit is [-2,-1]"},
		{"mamba2", `"dt_limit": [1]`, "dt_limit is [1]"},
		{"mamba2", `"norm_eps": 1, "layer_norm_epsilon": 2`, "want the same as layer_norm_epsilon"},
		{"mamba2", `"state_size": 65536, "head_dim": 65536`, "4 states of 65536×65536"},
		{"mamba2", `"num_hidden_layers": 1`, "layer 1 is out of range"},
		{"mamba2", `"conv_kernel": 5`, "conv1d.weight has shape [62 1 4], and the config makes it [62 5]"},
		{"mamba2", `"num_heads": null, "expand": null, "head_dim": 1, "hidden_size": 5`, "the config makes it [398 5]"},
		{"mamba2", `"hidden_size": null`, "and the config makes it [114 4096]"},

		{"minimax", `"num_hidden_layers": 4`, "layer_types has 3 entries"},
		{"minimax", `"head_dim": -1`, "head_dim is -1"},
		{"minimax", `"head_dim": 0, "hidden_size": 60, "num_attention_heads": 2`, "the config makes it [180 60]"},
		{"minimax", `"layer_types": ["mamba", "attention", "mamba"]`, "layer 1 has full softmax"},
		{"minimax", `"layer_types": ["mamba", "new", "mamba"]`, `layer 1 has the unknown type "new"`},

		{"qwen3_5_moe", `"quantization_config": {"quant_method": "fp8"}`, "has a quantization_config"},
		{"qwen3_5_moe", `"text_config": {"rms_norm_eps": "small"}`, `text_config.rms_norm_eps is "small"`},
		{"qwen3_5_text", `"output_gate_type": "relu"`, `output_gate_type is "relu"`},
		{"qwen3_5_text", `"linear_allow_neg_eigval": true`, "linear_allow_neg_eigval is true"},

		{"kimi_linear", `"linear_attn_config": {"gate_lower_bound": 5}`, "linear_attn_config.gate_lower_bound is 5"},
		{"kimi_linear", `"linear_attn_config": {"safe_gate": true}`, "safe_gate is true"},
		{"kimi_linear", `"linear_attn_config": {"use_full_rank_gate": true}`, "use_full_rank_gate is true"},
		{"kimi_linear", `"layer_types": null, "linear_attn_config": {"kda_layers": [0, 1]}`, "counted from 1"},
		{"kimi_linear", `"linear_attn_config": {"new": 1}`, "linear_attn_config.new is 1"},
		{"kimi_linear", `"linear_attn_config": {"allow_neg_eigval": true}`, "does not double β"},
		{"kimi_linear", `"linear_lower_bound": -5`, "linear_lower_bound is -5"},
	} {
		_, err := layer.Load(copyOf(t, c.fixture).Add(c.keys).Dir, 1)
		require.ErrorContains(t, err, c.message)
	}
}

func TestLoadNamesTheTensor(t *testing.T) {
	mamba2 := func() folder.Copy { return copyOf(t, "mamba2") }
	integers := safetensors.FromBytes("I8", []int{4}, make([]byte, 4))
	doubles := safetensors.FromTensor(tensor.New[float64](4))
	for message, f := range map[string]folder.Copy{
		"config.json":                     folder.CopyOf(t, t.TempDir()),
		"no tensor under layers.1.mixer.": mamba2().Rename("backbone.", "mtp."),
		"has no tensor " + mamba + "D":    mamba2().Remove(mamba + "D"),

		"D has type I8, want BF16, F16 or F32: quantised": mamba2().Set(mamba+"D", integers),
		"D has type F64, want BF16, F16 or F32: save":     mamba2().Set(mamba+"D", doubles),

		"the tensor " + mamba + "conv1d.bias,": mamba2().Add(`"use_conv_bias": false`),
		"the tensor " + mamba + "norm.weight,": mamba2().Add(`"rmsnorm": false`),
		"in_proj.weight_scale_inv,":            mamba2().Set(mamba+"in_proj.weight_scale_inv", folder.Vector(2)),
		"the tensor " + kimi + "A_log,":        withNewKimiNames(t).Set(kimi+"A_log", folder.Vector(1, 2, 3)),

		mamba + "A_log has NaN":       mamba2().SetLast(mamba+"A_log", math.NaN()),
		mamba + "dt_bias has -Inf":    mamba2().SetLast(mamba+"dt_bias", math.Inf(-1)),
		"in_proj_a.weight has NaN in": copyOf(t, "qwen3_5_text").SetLast(qwen+"in_proj_a.weight", math.NaN()),
		"v_conv1d.weight has +Inf in": copyOf(t, "kimi_linear").SetLast(kimi+"v_conv1d.weight", math.Inf(1)),
	} {
		_, err := layer.Load(f.Dir, 1)
		require.ErrorContains(t, err, message)
	}
}

func TestLoadWrapsTheSentinelErrors(t *testing.T) {
	for _, c := range []struct {
		folder.Copy
		want error
	}{
		{folder.CopyOf(t, t.TempDir()), fs.ErrNotExist},
		{copyOf(t, "mamba2").Add(`"conv_kernel": 5`), gla.ErrShape},
		{copyOf(t, "mamba2").Add(`"layer_norm_epsilon": -1`), gla.ErrOption},
		{copyOf(t, "qwen3_5_text").SetLast(qwen+"A_log", math.NaN()), gla.ErrGate},
		{copyOf(t, "kimi_linear").SetLast(kimi+"dt_bias", math.Inf(1)), gla.ErrGate},
	} {
		_, err := layer.Load(c.Dir, 1)
		require.ErrorIs(t, err, c.want)
	}
}
