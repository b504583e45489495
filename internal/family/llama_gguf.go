package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() {
	gguf.Register(translateLlama, "llama")
	gguf.Register(translateQwen3, "qwen3")
}

func translateLlama(t gguf.Scope) {
	layers, attention := translateTransformer(t, "llama")
	attention.pairsAreNeighbours = true
	for _, l := range layers {
		attention.translate(l.Under("self_attn."))
	}
}

func translateQwen3(t gguf.Scope) {
	layers, attention := translateTransformer(t, "qwen3")
	for _, l := range layers {
		attention.translate(l.Under("self_attn."))
		l.Rename("attn_q_norm", "self_attn.q_norm")
		l.Rename("attn_k_norm", "self_attn.k_norm")
	}
}

// translateTransformer translates all but the tensors of the attention.
func translateTransformer(t gguf.Scope, modelType string) ([]gguf.Scope, ggufAttention) {
	if t.Int("expert_count", 0) > 0 {
		t.Refuse("expert_count", "want 0: this family has no experts")
	}
	layers := translateModel(t, modelType)
	attention := translateAttentionKeys(t, layers)
	translateRotary(t, attention.width)
	t.Config["rms_norm_eps"] = ggufEpsilon(t)
	for _, l := range layers {
		l.Rename("attn_norm", "input_layernorm")
		l.Rename("ffn_norm", "post_attention_layernorm")
		t.Config["intermediate_size"] = translateFeedForward(l.Under("mlp."), "", gatedTensors)
	}
	return layers, attention
}
