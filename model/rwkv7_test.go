package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
)

func TestOtherSpellingsOfRWKV7(t *testing.T) {
	for name, f := range map[string]folder.Copy{
		"x_x":              copyOf(t, "rwkv7").FuseShares(1),
		"no value_dim":     copyOf(t, "rwkv7").Add(`"value_dim": null, "num_heads": null`),
		"one value_dim":    copyOf(t, "rwkv7-hybrid").Add(`"value_dim": 16`),
		"num_heads alone":  copyOf(t, "rwkv7").Add(`"head_dim": null, "num_heads": 3`),
		"null is false":    copyOf(t, "rwkv7-hybrid").Add(`"norm_first": null, "norm_bias": null`),
		"past its context": copyOf(t, "rwkv7").Add(`"max_position_embeddings": 8`),
	} {
		t.Run(name, func(t *testing.T) { open(t, f.Dir).requirePrefill() })
	}
}

func TestKeysOfRWKV7AreRefusedByName(t *testing.T) {
	for keys, want := range map[string]string{
		`"head_dim": 4`:                       "head_dim is 4",
		`"head_dim": null`:                    "num_heads is 32",
		`"head_dim": null, "num_heads": null`: "head_dim is null",
		`"value_dim": 20`:                     "value_dim is 20",
		`"value_dim": [15, 15]`:               "one for each of the 3 layers",
		`"value_dim": [15, 30, 15]`:           "the same multiple of hidden_size",
		`"hidden_act": "bias_gelu"`:           `hidden_act is "bias_gelu"`,
		`"a_low_rank_dim": 0`:                 "a_low_rank_dim is 0",
		`"norm_first": false`:                 "pre_norm",
	} {
		_, err := model.Load(copyOf(t, "rwkv7").Add(keys).Dir, model.Options{})
		assert.ErrorContains(t, err, want, keys)
	}
}

func TestAHugeShareOfThePreviousTokenMayOverflow(t *testing.T) {
	f := open(t, copyOf(t, "rwkv7").SetLast("model.layers.1.attn.x_k", 1e4).Dir)
	require.True(t, f.MayOverflow())
}
