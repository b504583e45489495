package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() { gguf.Register(translateMamba2, "mamba2") }

func translateMamba2(t gguf.Scope) {
	layers := translateModel(t, "mamba2")
	sizes := readSSDSizes(t)
	t.Config["num_heads"] = sizes.heads
	t.Config["head_dim"] = sizes.width
	t.Config["state_size"] = sizes.stateSize
	t.Config["n_groups"] = sizes.groups
	t.Config["conv_kernel"] = sizes.convTaps
	t.Config["use_bias"] = anyHas(layers, "ssm_in.bias")
	t.Config["use_conv_bias"] = anyHas(layers, "ssm_conv1d.bias")
	t.Config["layer_norm_epsilon"] = ggufEpsilon(t)
	t.Ignore("attention.head_count")
	for _, l := range layers {
		l.Rename("attn_norm", "norm")
		translateSSD(l.Under("mixer."))
	}
}
