package family

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

// The converter gives a model without Mamba-2 the architecture of an earlier Granite.
func init() { gguf.Register(translateGranite, "granitehybrid", "granite", "granitemoe") }

func translateGranite(t gguf.Scope) {
	layers := translateModel(t, "granitemoehybrid")
	t.Config["layer_types"] = listLayerTypes(layers, "ssm_a")
	t.Config["rms_norm_eps"] = ggufEpsilon(t)
	t.Config["embedding_multiplier"] = ggufMultiplier(t, "embedding_scale")
	t.Config["residual_multiplier"] = ggufMultiplier(t, "residual_scale")
	t.Config["logits_scaling"] = ggufMultiplier(t, "logit_scale")
	translateRouting(t, "num_local_experts")
	attention := translateGraniteAttention(t, layers)
	if anyHas(layers, "ssm_a") {
		t.Config["mamba_expand"] = shareOf(translateHybridSSD(t, layers), t.Size("embedding_length", 0))
	} else {
		t.Ignore("ssm.")
		t.Config["mamba_n_heads"] = 1 // Any width is a multiple of this.
	}

	for _, l := range layers {
		l.Rename("attn_norm", "input_layernorm")
		l.Rename("ffn_norm", "post_attention_layernorm")
		if l.HasTensor("ssm_a") {
			translateSSD(l.Under("mamba."))
		} else {
			attention.translate(l.Under("self_attn."))
		}
		sharedSuffix := ""
		if l.HasTensor("ffn_gate_inp.weight") {
			t.Config["intermediate_size"] = translateExperts(l.Under("block_sparse_moe."), "router.layer", gatedTensors)
			sharedSuffix = "_shexp"
		}
		t.Config["shared_intermediate_size"] = translateFeedForward(l.Under("shared_mlp."), sharedSuffix, gatedTensors)
	}
}

func translateGraniteAttention(t gguf.Scope, layers []gguf.Scope) ggufAttention {
	attention := translateAttentionKeys(t, layers)
	attention.pairsAreNeighbours = true
	t.Config["attention_multiplier"] = cmp.Or(t.Float("attention.scale", 0), 1/math.Sqrt(float64(attention.width)))

	// llama.cpp has given this key another meaning in this family.
	if t.Bool("rope.scaling.finetuned", true) {
		t.Config["position_embedding_type"] = "rope"
		translateRotary(t, attention.width)
	} else {
		t.Ignore("rope.")
	}
	return attention
}
