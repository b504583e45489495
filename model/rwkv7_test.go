package model_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
)

// withFusedShares stores each mixer's six shares of the previous token as x_x, as the first published models do.
func withFusedShares(t *testing.T, f folder.Copy) folder.Copy {
	const layers, hidden, inputs = 3, 15, "rwkvag"
	for layer := range layers {
		prefix := fmt.Sprintf("model.layers.%d.attn.x_", layer)
		var rows []byte
		for _, input := range inputs {
			row, err := io.ReadAll(f.Tensor(prefix + string(input)).Bytes())
			require.NoError(t, err)
			rows = append(rows, row...)
			f.Remove(prefix + string(input))
		}
		f.Set(prefix+"x", safetensors.FromBytes(safetensors.BF16, []int{len(inputs), hidden}, rows))
	}
	return f
}

func TestOtherSpellingsOfRWKV7(t *testing.T) {
	for name, f := range map[string]folder.Copy{
		"x_x":              withFusedShares(t, copyOf(t, "rwkv7")),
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
