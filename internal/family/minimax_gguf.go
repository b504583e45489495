package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() { gguf.Register(translateMiniMax, "minimax-01") }

func translateMiniMax(t gguf.Scope) {
	const mixerNorm = "attn_norm_2"
	layers := translateModel(t, "minimax_text_01")
	t.Config["layer_types"] = listLayerTypes(layers, mixerNorm+".weight")
	t.Ignore("attention.recurrent_layers", "full_attention_interval")
	t.Config["rms_norm_eps"] = ggufEpsilon(t)
	t.Config["postnorm"] = true // The file has no key for this, and llama.cpp always works so.
	for _, name := range []string{"linear_attention", "full_attention", "mlp"} {
		t.Config["layernorm_"+name+"_alpha"] = ggufMultiplier(t, "residual_scale")
	}
	translateRouting(t, "num_local_experts")
	attention := translateAttentionKeys(t, layers)
	rotated := t.Size("rope.dimension_count", attention.width)
	t.Config["rotary_dim"] = rotated
	translateRotary(t, rotated)

	for _, l := range layers {
		l.Rename("attn_norm", "input_layernorm")
		l.Rename("ffn_norm", "post_attention_layernorm")
		if mixer := l.Under("self_attn."); l.HasTensor(mixerNorm + ".weight") {
			mixer.Rename("attn_qkv", "qkv_proj")
			mixer.Rename("attn_gate", "output_gate")
			mixer.Rename(mixerNorm, "norm")
			mixer.Rename("attn_output", "out_proj")
		} else {
			attention.translate(mixer)
		}
		experts := l.Under("block_sparse_moe.")
		t.Config["intermediate_size"] = translateExperts(experts, "gate", mixtralExpert(0, 0).Tensors)
	}
}
