package train

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tensor"
)

// qwenAdapter returns a copy of the adapter that PEFT made for qwen35.
func qwenAdapter(t *testing.T) folder.Copy { return folder.CopyOfAdapter(t, adapters+"qwen3_5") }

const (
	qwenLayers = "base_model.model.model.language_model.layers."
	someA      = qwenLayers + "1.linear_attn.out_proj.lora_A.weight"
	someB      = qwenLayers + "1.linear_attn.out_proj.lora_B.weight"
)

func TestAdaptersAsPeopleSaveThem(t *testing.T) {
	want := fromPEFT(t, adapters+"qwen3_5").floats(t, "logits")
	for name, adapter := range map[string]folder.Copy{
		"for the text model": qwenAdapter(t).Rename("language_model.", "").Add(`"target_modules": "all-linear"`),
		"without a wrapper":  qwenAdapter(t).Rename("base_model.model.", ""),
		"with a look-ahead":  qwenAdapter(t).Add(`"target_modules": "^(?!.*visual)model(?=\\.).*\\.(?P<name>\\w*proj\\w*)$"`),
		"with idle settings": qwenAdapter(t).Add(`"lora_dropout": 0.1, "fan_in_fan_out": true, "newer": null, "bias": "all"`),
		"with a vision tower": qwenAdapter(t).
			Set("base_model.model.model.visual.blocks.0.attn.qkv.lora_A.weight", folder.Vector(1)),
		"with patterns in their own order": qwenAdapter(t).Add(`"lora_alpha": 9, "alpha_pattern": {"\\w+": 3, "[a-z_]+": 5}`),
		"with a byte-order mark":           qwenAdapter(t).Replace(`^\{`, "\ufeff{"),
	} {
		t.Run(name, func(t *testing.T) {
			requireLogits(t, want, servedLogits(t, qwen35, model.Options{Adapter: adapter.Dir}))
		})
	}
}

func TestEverySettingAndTensorOfAnAdapterIsUsedOrRefused(t *testing.T) {
	with := func(keys string) folder.Copy { return qwenAdapter(t).Add(keys) }
	having := func(name string) folder.Copy { return qwenAdapter(t).Set(name, folder.Vector(1)) }
	for message, adapter := range map[string]folder.Copy{
		`peft_type is "IA3"`:              with(`"peft_type": "IA3"`),
		"use_dora is true":                with(`"use_dora": true`),
		"lora_bias is true":               with(`"lora_bias": true`),
		`modules_to_save is ["lm_head"]`:  with(`"modules_to_save": ["lm_head"]`),
		"layer_replication is [[0,1]]":    with(`"layer_replication": [[0, 1]]`),
		"alora_invocation_tokens is [1]":  with(`"alora_invocation_tokens": [1]`),
		"trainable_token_indices is [1]":  with(`"trainable_token_indices": [1]`),
		"newer is 0":                      with(`"newer": 0`),
		`init_lora_weights is "pissa"`:    with(`"init_lora_weights": "pissa"`),
		"init_lora_weights is [1]":        with(`"init_lora_weights": [1]`),
		"r is 0":                          with(`"r": 0`),
		"does not fit the model":          with(`"r": 3`),
		`rank_pattern is {"q_proj":1.5}`:  with(`"rank_pattern": {"q_proj": 1.5}`),
		"too large for float32":           with(`"lora_alpha": 1e300`),
		"no count such as":                with(`"target_modules": "((){99}){99}"`),
		"after a group":                   with(`"target_modules": "(?x)(() {99}) {99}"`),
		"more than 4096 bytes":            with(`"target_modules": "` + strings.Repeat("q", 4097) + `"`),
		"want regular expressions":        with(`"target_modules": "(q"`),
		"layers_pattern is \"h\"":         with(`"layers_to_transform": 0, "layers_pattern": "h"`),
		"k_proj.lora_A.weight is left ou": with(`"target_modules": ["out_proj"]`),
		"down_proj.lora_A.weight is left": with(`"exclude_modules": ["down_proj"]`),
		"layers.1.linear_attn.in_proj_qk": with(`"target_modules": ` + allTargets + `, "layers_to_transform": 0`),

		"lm_head.lora_A.weight cannot be applied":       having("base_model.model.lm_head.lora_A.weight"),
		"embed_tokens.lora_embedding_A cannot be appli": having("base_model.model.model.embed_tokens.lora_embedding_A"),
		"conv1d.lora_A.weight cannot be applied":        having(qwenLayers + "1.linear_attn.conv1d.lora_A.weight"),
		"lora_magnitude_vector cannot be applied":       having(qwenLayers + "0.mlp.up_proj.lora_magnitude_vector"),
		"layers.9.mlp.up_proj.lora_A.weight cannot be":  having(qwenLayers + "9.mlp.up_proj.lora_A.weight"),
		"model.decoder.layers.0.mlp.down_proj.lora_A":   qwenAdapter(t).Rename("language_model.", "decoder."),
		"has no tensor " + someB:                        qwenAdapter(t).Remove(someB),
		someB + " cannot be applied":                    qwenAdapter(t).Remove(someA),
		someB + " has NaN":                              qwenAdapter(t).SetLast(someB, math.NaN()),
		"has no tensors":                                qwenAdapter(t).EditTensors(func(all folder.Tensors) { clear(all) }),

		// Qwen3.5's q_proj also makes a gate, so it has twice the rows of the queries.
		"q_proj.lora_B.weight has shape": qwenAdapter(t).EditTensors(func(all folder.Tensors) {
			for name, entry := range all {
				if strings.HasSuffix(name, "q_proj.lora_B.weight") {
					all[name] = safetensors.FromTensor(tensor.New[float32](entry.Shape[0]/2, entry.Shape[1]))
				}
			}
		}),
	} {
		_, err := model.Load(qwen35, model.Options{Adapter: adapter.Dir})
		assert.ErrorContains(t, err, message)
	}
}

const allTargets = `["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj",
	"in_proj_qkv", "in_proj_z", "in_proj_a", "in_proj_b", "out_proj"]`

func TestAnAdapterThatCouldNotBeTrainedOnIsRefused(t *testing.T) {
	for message, adapter := range map[string]folder.Copy{
		"lora_dropout is 0.1": qwenAdapter(t).Add(`"lora_dropout": 0.1`),
		"which freezes B":     qwenAdapter(t).Add(`"init_lora_weights": "mica"`),
		"visual.qkv.lora_A":   qwenAdapter(t).Set("base_model.model.model.visual.qkv.lora_A.weight", folder.Vector(1)),
	} {
		_, err := LoadAdapter(qwen35, adapter.Dir, Options{})
		assert.ErrorContains(t, err, message)
	}
}

// beside returns a copy of a model with an adapter beside its weights.
func beside(t *testing.T, base, adapter string) string {
	both := folder.CopyOf(t, base)
	for _, name := range []string{"adapter_config.json", "adapter_model.safetensors"} {
		content, err := os.ReadFile(filepath.Join(adapter, name))
		require.NoError(t, err)
		both.Write(name, string(content))
	}
	return both.Dir
}

func TestAnAdapterBesideTheWeightsIsApplied(t *testing.T) {
	const adapter = adapters + "qwen3_5"
	dir, want := beside(t, qwen35, adapter), fromPEFT(t, adapter).floats(t, "logits")
	requireLogits(t, want, servedLogits(t, dir, model.Options{}))
	requireLogits(t, want, servedLogits(t, dir, model.Options{Adapter: dir}))
	whole := mustLoad(t, dir, Options{})
	requireLogits(t, want, servedLogits(t, saved(t, whole), model.Options{}))
	require.ErrorContains(t, whole.Save(dir), "would be applied to the saved weights")

	_, err := model.Load(dir, model.Options{Adapter: adapter})
	require.ErrorContains(t, err, "only one can be applied")
	_, err = NewAdapter(dir, AdapterOptions{}, Options{})
	require.ErrorContains(t, err, "has an adapter beside its weights already")
	require.ErrorContains(t, mustLoadAdapter(t, qwen35, adapter, Options{}).Save(dir), "has a whole model")
}

func TestFoldersThatAreNotWhatTheyShouldBe(t *testing.T) {
	_, err := model.Load(adapters+"qwen3_5", model.Options{})
	require.ErrorContains(t, err, `is only an adapter; load its base model, and give this folder as the adapter `+
		`(it was made for "qwen3_5")`)
	for message, adapter := range map[string]string{
		"is not an adapter": qwen35,
		"is a file":         adapters + "qwen3_5/adapter_model.safetensors",
		"missing":           "missing",
	} {
		_, err := model.Load(qwen35, model.Options{Adapter: adapter})
		assert.ErrorContains(t, err, message)
	}
}

// PEFT refuses Mamba's out_proj, and it is still applied here, in a whole model and in a layer.
func TestALayerAppliesAnAdapter(t *testing.T) {
	const base = served + "mamba2"
	adapter := saved(t, trainedAdapter(t, base, AdapterOptions{Targets: []string{"out_proj"}}, Options{}))
	adapted := beside(t, base, adapter)
	merged := saved(t, mustLoad(t, adapted, Options{}))
	require.NotEqual(t, servedLogits(t, base, model.Options{}), servedLogits(t, adapted, model.Options{}))
	requireLogits(t, servedLogits(t, merged, model.Options{}), servedLogits(t, adapted, model.Options{}))

	outputOf := func(dir string) []float32 {
		l, err := layer.Load(dir, 1)
		require.NoError(t, err)
		x := tensor.New[float32](1, l.Hidden())
		x.Data()[0] = 1
		y, err := l.Forward(x, gla.Options{})
		require.NoError(t, err)
		return y.Data()
	}
	require.NotEqual(t, outputOf(base), outputOf(adapted))
	requireLogits(t, outputOf(merged), outputOf(adapted))

	unknown := folder.CopyOfAdapter(t, adapted).Set("backbone.layers.1.mixer.conv1d.lora_A.weight", folder.Vector(1))
	_, err := layer.Load(unknown.Dir, 1)
	require.ErrorContains(t, err, "conv1d.lora_A.weight cannot be applied")
}

func TestASlotBelongsToItsAdapter(t *testing.T) {
	statesWith := func(adapter string) *model.States {
		m, err := model.Load(qwen35, model.Options{Adapter: adapter})
		require.NoError(t, err)
		return m.NewStates(1)
	}
	var slot bytes.Buffer
	require.NoError(t, statesWith(adapters+"qwen3_5").Save(&slot, 0))
	restoreWith := func(adapter string) error { return statesWith(adapter).Restore(bytes.NewReader(slot.Bytes()), 0) }

	require.NoError(t, restoreWith(qwenAdapter(t).Add(`"base_model_name_or_path": "moved"`).Dir))
	for _, other := range []string{"", qwenAdapter(t).SetLast(someB, 1).Dir, qwenAdapter(t).Add(`"lora_alpha": 4`).Dir} {
		require.ErrorContains(t, restoreWith(other), "other weights")
	}
}
