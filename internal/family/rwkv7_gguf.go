package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() { gguf.Register(translateRWKV7, "rwkv7") }

func translateRWKV7(t gguf.Scope) {
	layers := translateModel(t, "rwkv7")
	width := t.Size("wkv.head_size", 0)
	t.Config["head_dim"] = width
	t.Config["norm_eps"] = t.Float("attention.layer_norm_epsilon", 1e-5)
	t.Config["norm_bias"] = t.HasTensor("output_norm.bias")
	t.Config["norm_first"] = t.HasTensor("token_embd_norm.weight")
	t.Config["fuse_norm"] = false // llama.cpp normalises the keys as PyTorch does.
	if t.HasTensor("token_embd_norm.weight") {
		t.Rename("token_embd_norm", "model.layers.0.pre_norm")
	}
	if t.Int("token_shift_count", 2) != 2 {
		t.Refuse("token_shift_count", "want 2: both halves of a layer shift their tokens")
	}

	// The ranks in the metadata are guesses if the config had none, so they too are taken from the tensors.
	t.Ignore("attention.head_count", "attention.decay_lora_rank", "attention.iclr_lora_rank",
		"attention.value_residual_mix_lora_rank", "attention.gate_lora_rank")
	for index, l := range layers {
		l.Rename("attn_norm", "attn_norm")
		l.Rename("attn_norm_2", "ffn_norm")
		translateTimeMix(l.Under("attn."), width)
		if index == 0 {
			l.Skip("time_mix_v0.", "time_mix_v1.", "time_mix_v2.") // The converter fills these with copies.
		} else {
			t.Config["v_low_rank_dim"] = translateLowRank(l.Under("attn."), "v")
		}
		l.Put("ffn.x_k", flattened(l.Take("channel_mix_lerp_k.weight")))
		l.Rename("channel_mix_value", "ffn.value")
		t.Config["intermediate_size"] = l.Rename("channel_mix_key", "ffn.key").Rows()
	}
}

func translateTimeMix(l gguf.Scope, width int) {
	l.Put("x_x", l.Take("time_mix_lerp_fused.weight"))
	l.Rename("time_mix_receptance", "r_proj")
	l.Rename("time_mix_key", "k_proj")
	l.Rename("time_mix_output", "o_proj")
	l.Rename("time_mix_ln", "g_norm")
	l.Config["value_dim"] = l.Rename("time_mix_value", "v_proj").Rows()
	l.Config["decay_low_rank_dim"] = translateLowRank(l, "w")
	l.Config["a_low_rank_dim"] = translateLowRank(l, "a")
	l.Config["gate_low_rank_dim"] = translateLowRank(l, "g")
	l.Put("k_k", l.Take("time_mix_k_k.weight"))
	l.Put("k_a", l.Take("time_mix_k_a.weight"))
	bonus := flattened(l.Take("time_mix_r_k.weight"))
	l.Put("r_k", bonus.Reshape(bonus.Rows()/width, width))
}

// translateLowRank translates the projection that a letter names, and returns its rank.
func translateLowRank(l gguf.Scope, letter string) int {
	from, to := "time_mix_"+letter, letter+"_lora.lora."
	if l.HasTensor(from + "0.weight") {
		l.Put(to+"2.bias", l.Take(from+"0.weight"))
	}
	l.Rename(from+"2", to+"2")
	return l.Rename(from+"1", to+"0").Rows()
}
