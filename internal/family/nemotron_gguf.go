package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() { gguf.Register(translateNemotron, "nemotron_h", "nemotron_h_moe") }

func translateNemotron(t gguf.Scope) {
	layers := translateModel(t, "nemotron_h")
	translateNemotronMixerKeys(t, layers)
	translateSigmoidRouting(t, "n_routed_experts", false)
	t.Ignore("expert_shared_count") // The family has one, whatever this says.
	if latent := t.Int("moe_latent_size", 0); latent > 0 {
		t.Config["moe_latent_size"] = latent
	}

	// Without a rotary embedding, the order of the channels in the queries and the keys changes nothing.
	attention := translateAttentionKeys(t, layers)
	t.Ignore("rope.")

	var layerTypes []string
	for _, l := range layers {
		l.Rename("attn_norm", "norm")
		layerTypes = append(layerTypes, translateNemotronBlock(l.Under("mixer."), attention))
	}
	t.Config["layer_types"] = layerTypes
}

func translateNemotronMixerKeys(t gguf.Scope, layers []gguf.Scope) {
	sizes := readSSDSizes(t)
	t.Config["mamba_num_heads"] = sizes.heads
	t.Config["mamba_head_dim"] = sizes.width
	t.Config["ssm_state_size"] = sizes.stateSize
	t.Config["n_groups"] = sizes.groups
	t.Config["conv_kernel"] = sizes.convTaps
	t.Config["use_bias"] = anyHas(layers, "ssm_in.bias")
	t.Config["use_conv_bias"] = anyHas(layers, "ssm_conv1d.bias")

	// The converter writes this key from norm_eps, which the family does not use.
	otherEpsilon := t.Float("attention.layer_norm_rms_epsilon", 1e-5)
	t.Config["layer_norm_epsilon"] = t.Float("attention.layer_norm_epsilon", otherEpsilon)
}

// translateNemotronBlock returns the type of the block's layer.
func translateNemotronBlock(l gguf.Scope, attention ggufAttention) string {
	switch {
	case l.HasTensor("ssm_a"):
		translateSSD(l)
		return linear
	case l.HasTensor("attn_output.weight"):
		attention.translate(l)
		return softmax
	case !l.HasTensor("ffn_gate_inp.weight"):
		l.Config["intermediate_size"] = translateFeedForward(l, "", ungatedTensors)
		return nemotronDense
	}
	if l.HasTensor("ffn_latent_down.weight") {
		l.Rename("ffn_latent_down", "fc1_latent_proj")
		l.Rename("ffn_latent_up", "fc2_latent_proj")
	}
	l.Config["moe_intermediate_size"] = translateExperts(l, "gate", ungatedTensors)
	sharedInner := translateFeedForward(l.Under("shared_experts."), "_shexp", ungatedTensors)
	l.Config["moe_shared_expert_intermediate_size"] = sharedInner
	return nemotronSparse
}
