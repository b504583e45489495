package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
)

// publishedKimi returns the fixture kimi_linear in the form that its authors publish.
func publishedKimi(t *testing.T) folder.Copy {
	f := copyOf(t, "kimi_linear").Rename("0.block_sparse_moe.", "0.mlp.")
	for _, key := range []string{"layer_types", "mlp_layer_types", "linear_num_heads", "linear_head_dim"} {
		without(f, key)
	}
	return f.Add(`
		"linear_attn_config": {"kda_layers": [1, 3], "full_attn_layers": [2], "num_heads": 2, "head_dim": 5},
		"first_k_dense_replace": 1, "moe_layer_freq": 1, "mla_use_nope": true, "use_grouped_topk": true,
		"moe_router_activation_func": "sigmoid", "rope_theta": 10000.0, "rope_scaling": null`)
}

func TestOtherSpellingsOfExpertsGiveTheSameLogits(t *testing.T) {
	kimiClass := copyOf(t, "kimi_linear-ranks").
		Replace(`"num_experts"`, `"num_local_experts"`).
		Replace(`"num_experts_per_token"`, `"num_experts_per_tok"`).
		Replace(`"num_shared_experts"`, `"n_shared_experts"`).
		Replace(`"moe_renormalize"`, `"norm_topk_prob"`)
	text01 := copyOf(t, "minimax_m1").Add(`"model_type": "minimax_text_01", "shared_intermediate_size": [0]`)
	for name, f := range map[string]folder.Copy{
		"published Kimi":       publishedKimi(t),
		"keys of Kimi's class": kimiClass,
		"MiniMax-Text-01":      text01,
		"MiniMax's own names":  copyOf(t, "minimax").Rename("block_sparse_moe", "mlp"),
		"noise of training":    copyOf(t, "minimax").Add(`"router_jitter_noise": 0.1`),
		"alias of the count":   copyOf(t, "nemotron_h-experts").Replace("n_routed_experts", "num_local_experts"),
	} {
		t.Run(name, func(t *testing.T) { open(t, f.Dir).requirePrefill() })
	}
}

func TestUnsupportedExpertsAreRefusedByName(t *testing.T) {
	kimi := func(keys string) folder.Copy { return copyOf(t, "kimi_linear").Add(keys) }
	miniMax := func(keys string) folder.Copy { return copyOf(t, "minimax_m1").Add(keys) }
	for want, f := range map[string]folder.Copy{
		"mla_use_nope is false":                   kimi(`"mla_use_nope": false`),
		"num_key_value_heads is 1":                kimi(`"num_key_value_heads": 1`),
		`moe_router_activation_func is "softmax"`: kimi(`"moe_router_activation_func": "softmax"`),
		"use_grouped_topk is false":               kimi(`"use_grouped_topk": false`),
		"num_expert_group is 6":                   kimi(`"num_expert_group": 6`),
		"equal groups of the 7 experts":           kimi(`"num_experts": 7`),
		"topk_group is 4":                         kimi(`"topk_group": 4`),
		"num_experts_per_token is 5":              kimi(`"num_experts_per_token": 5`),
		"num_shared_experts is 0":                 kimi(`"num_shared_experts": 0`),
		"routed_scaling_factor is 0":              kimi(`"routed_scaling_factor": 0`),
		`mlp_layer_types is ["dense"]`:            kimi(`"mlp_layer_types": ["dense"]`),

		"shared_intermediate_size is [0,8]": miniMax(`"shared_intermediate_size": [0, 8]`),
		"rotary_dim is 3":                   miniMax(`"rotary_dim": 3`),
		"rotary_dim is 8":                   miniMax(`"rotary_dim": 8`),
		"attn_type_list is [0]":             miniMax(`"attn_type_list": [0]`),
		"attention_bias is true":            miniMax(`"attention_bias": true`),
		"sliding_window is 4":               miniMax(`"sliding_window": 4`),
		"layernorm_mlp_alpha is 1000":       miniMax(`"layernorm_mlp_alpha": 1000`),
	} {
		_, err := model.Load(f.Dir, model.Options{})
		assert.ErrorContains(t, err, want)
	}
}
