package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
)

const (
	qwenEmbedding = "model.language_model.embed_tokens.weight"
	qwenConv      = "model.language_model.layers.1.linear_attn.conv1d.weight"
)

// without removes a key from the config. Its value must not have an object or a list inside it.
func without(f folder.Copy, key string) folder.Copy {
	return f.Replace(`"`+key+`": (\{[^}]*\}|\[[^]]*\]|[^,]*),`, "")
}

func TestOtherSpellingsGiveTheSameLogits(t *testing.T) {
	tiedTwice := copyOf(t, "qwen3_5")
	tiedTwice.Set("lm_head.weight", tiedTwice.Tensor(qwenEmbedding))
	noParameters := without(copyOf(t, "falcon_h1"), "rope_parameters")
	noList := without(copyOf(t, "nemotron_h"), "layers_block_type")
	newerNames := copyOf(t, "granite-experts").Rename(
		"router.layer", "router",
		"moe.input_linear.weight", "moe.experts.gate_up_proj",
		"moe.output_linear.weight", "moe.experts.down_proj",
	)
	for name, f := range map[string]folder.Copy{
		"head stored too":  tiedTwice,
		"only the head":    copyOf(t, "qwen3_5").Rename(qwenEmbedding, "lm_head.weight"),
		"stored head wins": copyOf(t, "mamba2").Add(`"tie_word_embeddings": true`),
		"draft layers":     copyOf(t, "qwen3_5").Set("mtp.layers.0.mlp.up_proj.weight", folder.Vector(1)),
		"nested head":      copyOf(t, "qwen3_next").Rename("model.", "lm.model.", "lm_head", "lm.lm_head"),
		"embedding":        copyOf(t, "mamba2").Rename("embeddings", "embedding"),
		"newer experts":    newerNames,

		"outer rotary keys": noParameters.Add(`"rope_theta": 1e11, "rope_scaling": null`),
		"inner ones win":    copyOf(t, "qwen3_next").Add(`"rope_theta": 7, "partial_rotary_factor": 1`),
		"nothing to scale":  copyOf(t, "granite-experts").Add(`"rope_scaling": {"type": "yarn"}`),
		"window is off":     copyOf(t, "qwen3_next").Add(`"sliding_window": 4, "use_sliding_window": false`),
		"automatic width":   copyOf(t, "granite").Add(`"mamba_d_head": "auto"`),
		"older layer types": copyOf(t, "granite").Add(`"layer_types": ["attention", "mamba", "attention"]`),
		"pattern of layers": noList.Add(`"hybrid_override_pattern": "-M*-M"`),
		"meaningless keys":  copyOf(t, "nemotron_h").Add(`"expand": 9, "n_routed_experts": 6, "time_step_min": 1`),
	} {
		t.Run(name, func(t *testing.T) { open(t, f.Dir).requirePrefill() })
	}
}

func TestWhatWouldChangeTheLogitsIsRefusedByName(t *testing.T) {
	asMLX := copyOf(t, "qwen3_5")
	conv := asMLX.Tensor(qwenConv)
	conv.Shape = []int{conv.Shape[0], conv.Shape[2], 1}
	asMLX.Set(qwenConv, conv)
	quantised := safetensors.FromBytes("I8", []int{20}, make([]byte, 20))
	qwen := func(keys string) folder.Copy { return copyOf(t, "qwen3_next").Add(keys) }

	for want, f := range map[string]folder.Copy{
		`rope_parameters.rope_type is "dynamic"`: qwen(`"rope_parameters": {"rope_type": "dynamic", "factor": 4}`),
		"rope_scaling.factor is missing":         qwen(`"rope_scaling": {"type": "linear"}`),
		"partial_rotary_factor is 0.4":           qwen(`"rope_parameters": {"partial_rotary_factor": 0.4}`),
		"use_sliding_window is true":             qwen(`"use_sliding_window": true`),
		"attn_output_gate is false":              qwen(`"attn_output_gate": false`),
		"num_experts_per_tok is 6":               qwen(`"num_experts_per_tok": 6`),
		"3 heads do not make 2 groups":           qwen(`"num_key_value_heads": 2`),
		"quantization_config":                    qwen(`"quantization_config": {"bits": 4}`),
		`hidden_act is "gelu"`:                   qwen(`"hidden_act": "gelu"`),
		`unknown model_type "gemma"`:             qwen(`"model_type": "gemma"`),
		`type "sliding_attention"`:               copyOf(t, "qwen3_next").Replace("linear_attention", "sliding_attention"),
		"lm_head.weight has shape [19 20]":       qwen(`"vocab_size": 16000000`),

		"norm_topk_prob is false":                copyOf(t, "qwen3_5_moe").Add(`"norm_topk_prob": false`),
		"experts.gate_up_proj has shape":         copyOf(t, "qwen3_5_moe").Add(`"moe_intermediate_size": 2`),
		"layers.0.self_attn.k_proj.bias, which":  copyOf(t, "qwen3_5_moe").Add(`"attention_bias": false`),
		"sliding_window is 8":                    copyOf(t, "nemotron_h").Add(`"sliding_window": 8`),
		`mlp_hidden_act is "silu"`:               copyOf(t, "nemotron_h").Add(`"mlp_hidden_act": "silu"`),
		`position_embedding_type is "alibi"`:     copyOf(t, "granite").Add(`"position_embedding_type": "alibi"`),
		"logits_scaling is 0":                    copyOf(t, "granite").Add(`"logits_scaling": 0`),
		"mamba_d_head is 3":                      copyOf(t, "granite").Add(`"mamba_d_head": 3`),
		"mlp_multipliers is [1], want 2 numbers": copyOf(t, "falcon_h1").Add(`"mlp_multipliers": [1]`),
		"this family turns whole heads":          copyOf(t, "falcon_h1").Add(`"partial_rotary_factor": 0.5`),
		"no tensor lm_head.weight":               copyOf(t, "mamba2").Remove("lm_head.weight"),
		"tensor lm_head.bias":                    copyOf(t, "mamba2").Set("lm_head.bias", folder.Vector(1)),
		"tensor backbone.layers.1.":              copyOf(t, "mamba2").Add(`"num_hidden_layers": 1`),
		"has type I8":                            copyOf(t, "mamba2").Set("backbone.norm_f.weight", quantised),
		"has +Inf in row 18":                     copyOf(t, "qwen3_5").SetLast(qwenEmbedding, 1e99),
		"as MLX converts it":                     asMLX,
	} {
		_, err := model.Load(f.Dir, model.Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestBadOptions(t *testing.T) {
	for _, opt := range []model.Options{{Workers: -1}, {Precision: 9}} {
		_, err := model.Load(dirOf("mamba2"), opt)
		require.ErrorIs(t, err, gla.ErrOption)
	}
}

func TestLoadingReportsItsProgress(t *testing.T) {
	for _, name := range fixtures {
		var last, wanted int64
		progress := func(done, total int64) {
			require.Greater(t, done, last)
			last, wanted = done, total
		}
		_, err := model.Load(dirOf(name), model.Options{Progress: progress})
		require.NoError(t, err)
		require.Positive(t, last)
		require.Equal(t, wanted, last, name)
	}
}
