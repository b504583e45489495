package model_test

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tensor"
)

// withFusedGate stores each up_proj after the rows of its gate_proj, as flash-linear-attention once did.
func withFusedGate(t *testing.T, f folder.Copy) folder.Copy {
	for _, mlp := range []string{"model.layers.0.mlp.", "model.layers.1.mlp."} {
		gate, up := f.Tensor(mlp+"gate_proj.weight"), f.Tensor(mlp+"up_proj.weight")
		both, err := io.ReadAll(io.MultiReader(gate.Bytes(), up.Bytes()))
		require.NoError(t, err)
		shape := []int{2 * gate.Shape[0], gate.Shape[1]}
		f.Set(mlp+"gate_proj.weight", safetensors.FromBytes(safetensors.BF16, shape, both))
		f.Remove(mlp + "up_proj.weight")
	}
	return f
}

func TestOtherSpellingsOfFLA(t *testing.T) {
	const olderKeys = `"share_conv_kernel": true, "rms_norm_eps": 1e-6, "attn_mode": "fused_chunk"`
	window := `"attn": {"layers": [1], "num_heads": 3, "num_kv_heads": 1, "window_size": 1000}`
	for name, f := range map[string]folder.Copy{
		"fused gate":       withFusedGate(t, copyOf(t, "gla")).Add(olderKeys),
		"unfused norm":     copyOf(t, "gla").Rename("g_norm_swish_gate", "g_norm").Add(`"fuse_norm": false`),
		"fuse_norm edited": copyOf(t, "gla").Add(`"fuse_norm": false`),
		"null is false":    copyOf(t, "gla-hybrid").Add(`"elementwise_affine": null`),
		"norms first":      copyOf(t, "delta_net").Rename("attn_norm", "attn.norm", "mlp_norm", "mlp.norm"),
		"embed_tokens":     copyOf(t, "gla").Rename("embeddings", "embed_tokens"),
		"unused D":         copyOf(t, "gated_deltanet").Set("model.layers.0.attn.D", folder.Vector(1, 1, 1, 1)),
		"wide window":      copyOf(t, "gated_deltanet").Add(window),
		"only in training": copyOf(t, "retnet").Add(`"use_l2warp": true`),
	} {
		t.Run(name, func(t *testing.T) { open(t, f.Dir).requirePrefill() })
	}
}

func TestOlderConfigsOfFLAHaveAnotherKeyForEpsilon(t *testing.T) {
	logitsWith := func(keys string) []float32 {
		f := open(t, copyOf(t, "gla").Add(keys).Dir)
		return f.logits(f.NewStates(0), between(none, none), span{0, 4}).Data()
	}
	want := logitsWith(`"norm_eps": 0.25`)
	require.NotEqual(t, want, logitsWith(`"norm_eps": null`))
	require.Equal(t, want, logitsWith(`"norm_eps": null, "rms_norm_eps": 0.25`))
	require.Equal(t, want, logitsWith(`"norm_eps": 0.25, "rms_norm_eps": 0.5`))
}

func TestKeysOfFLAAreRefusedByName(t *testing.T) {
	gla := func(keys string) folder.Copy { return copyOf(t, "gla").Add(keys) }
	attn := func(keys string) folder.Copy { return gla(`"attn": {"layers": [1], ` + keys + `}`) }
	const twice = `"attn": [{"layers": [1], "num_heads": 2}, {"layers": [1], "num_heads": 3}]`
	sharedConv := copyOf(t, "delta_net").Rename("q_conv1d", "h_conv1d").Add(`"share_conv_kernel": true`)
	for want, f := range map[string]folder.Copy{
		"attnres_block_size is 2":    gla(`"attnres_block_size": 2`),
		`feature_map is "hedgehog"`:  gla(`"feature_map": "hedgehog"`),
		`hidden_act is "powlu"`:      gla(`"hidden_act": "powlu"`),
		"clamp_min is 0.5":           gla(`"clamp_min": 0.5`),
		"expand_k is 0.4":            gla(`"expand_k": 0.4`),
		"expand_v is 1e30":           gla(`"expand_v": 1e30`),
		"multiple of num_kv_heads":   gla(`"num_kv_heads": 3`),
		"hidden_ratio is 0":          gla(`"intermediate_size": null, "hidden_ratio": 0`),
		"makes it [256 12]":          gla(`"intermediate_size": null`),
		"makes it [512 12]":          gla(`"intermediate_size": null, "hidden_ratio": 32.2`),
		"attn is 3":                  gla(`"attn": 3`),
		"attn.layers is [2]":         gla(`"attn": {"layers": [2], "num_heads": 2}`),
		"attn.layers is missing":     gla(`"attn": {"num_heads": 2}`),
		"attn[1].layers is [1]":      gla(twice),
		"attn.num_heads is missing":  attn(`"qkv_bias": false`),
		"attn.num_heads is 5":        attn(`"num_heads": 5`),
		"attn.rotary_dim is 3":       attn(`"num_heads": 2, "rotary_dim": 3`),
		"attn.rope_theta is 0":       attn(`"num_heads": 2, "rope_theta": 0`),
		"attn.window_size is 999":    attn(`"num_heads": 2, "window_size": 999`),
		"an even number of channels": copyOf(t, "retnet").Add(`"expand_k": 1`),
		"decoder_embed_dim is 12":    copyOf(t, "retnet").Add(`"decoder_embed_dim": 12`),
		"share_conv_kernel is true":  sharedConv,
		`qk_norm is "max"`:           copyOf(t, "delta_net").Add(`"qk_norm": "max"`),
		`qk_activation is "gelu"`:    copyOf(t, "delta_net").Add(`"qk_activation": "gelu"`),
		"num_v_heads is 3":           copyOf(t, "gated_deltanet").Add(`"num_v_heads": 3`),
	} {
		_, err := model.Load(f.Dir, model.Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestAModelWithoutPositionsTakesAnyLengthInASlotOfOneSize(t *testing.T) {
	for _, name := range []string{"gla", "delta_net", "gated_deltanet-bare"} {
		t.Run(name, func(t *testing.T) {
			f := open(t, copyOf(t, name).Add(`"max_position_embeddings": 8`).Dir)
			states := f.NewStates(1)
			f.serveAll(states, between(none, 0), f.whole())
			early := f.saved(states, 0)

			more := slices.Repeat(f.tokens, 7) // The length keeps its three digits in the saved header.
			more = more[:999-len(f.tokens)]
			logits := tensor.New[float32](1, f.Vocabulary())
			require.NoError(t, f.Serve(t.Context(), logits, [][]int{more}, states, between(0, 0)))
			require.Equal(t, 999, states.Len(0))
			late := f.saved(states, 0)
			require.Len(t, late, len(early))
			require.NoError(t, states.Restore(bytes.NewReader(late), 0))
		})
	}
}

func TestPositionsLimitTheModelsThatUseThem(t *testing.T) {
	for _, name := range []string{"retnet", "gla-hybrid"} {
		require.Equal(t, 1000, open(t, dirOf(name)).Positions(), name)
	}
}
