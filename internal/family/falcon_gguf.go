package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() { gguf.Register(translateFalcon, "falcon-h1") }

// translateFalcon leaves every multiplier at 1, since the converter has folded them into the weights.
func translateFalcon(t gguf.Scope) {
	layers := translateModel(t, "falcon_h1")
	attention := translateAttentionKeys(t, layers)
	translateRotary(t, attention.width)
	t.Config["rms_norm_eps"] = ggufEpsilon(t)
	t.Config["mamba_d_ssm"] = translateHybridSSD(t, layers)
	t.Config["mamba_rms_norm"] = anyHas(layers, "ssm_norm.weight")
	t.Config["mamba_norm_before_gate"] = false // The file has no key for this, and llama.cpp gates first.
	t.Config["projectors_bias"] = anyHas(layers, "ssm_out.bias")
	for _, l := range layers {
		l.Rename("attn_norm", "input_layernorm")
		l.Put("pre_ff_layernorm.weight", l.Take("ffn_norm", "ffn_norm.weight"))
		translateSSD(l.Under("mamba."))
		attention.translate(l.Under("self_attn."))
		t.Config["intermediate_size"] = translateFeedForward(l.Under("feed_forward."), "", gatedTensors)
	}
}
