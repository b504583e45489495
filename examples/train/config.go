package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const defaultFamily = "gla"

// width is the channels of a head.
const width = 64

// families has the keys that are particular to each family, for a model of so many heads.
var families = map[string]func(heads int) object{
	// The short convolution shows each byte the few before it, which a small model is slow to learn otherwise.
	"gla": func(heads int) object {
		return object{"model_type": "gla", "num_heads": heads, "use_short_conv": true}
	},
	"retnet": func(heads int) object {
		return object{"model_type": "retnet", "num_heads": heads, "expand_v": 1}
	},
	"delta_net": func(heads int) object {
		return object{"model_type": "delta_net", "num_heads": heads}
	},
	"gated_deltanet": func(heads int) object {
		return object{"model_type": "gated_deltanet", "num_heads": heads, "head_dim": width, "expand_v": 1}
	},
	"rwkv7": func(int) object {
		return object{"model_type": "rwkv7", "head_dim": width}
	},

	// This has three layers of Gated DeltaNet, and then one of softmax attention.
	"qwen3_5": func(heads int) object {
		return object{
			"architectures":          []string{"Qwen3_5ForCausalLM"},
			"model_type":             "qwen3_5_text",
			"num_attention_heads":    heads,
			"num_key_value_heads":    heads,
			"head_dim":               width,
			"linear_num_key_heads":   heads,
			"linear_num_value_heads": heads,
			"linear_key_head_dim":    width,
			"linear_value_head_dim":  width,
		}
	},
}

func familyNames() string { return strings.Join(slices.Sorted(maps.Keys(families)), ", ") }

// newConfig describes a model of four layers, whose tokens are bytes.
func newConfig(family string, heads int) (object, error) {
	particular, isKnown := families[family]
	if !isKnown {
		return nil, fmt.Errorf("unknown family %q, want one of %s", family, familyNames())
	}
	config := object{
		"vocab_size":          256,
		"tie_word_embeddings": true,
		"num_hidden_layers":   4,
		"hidden_size":         heads * width,
		"intermediate_size":   3 * heads * width,
	}
	maps.Copy(config, particular(heads))
	return config, nil
}
