package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/neural"
)

var (
	qwen3Next = family{hidden: 2048, layers: 48, block: "linear_attn", marker: "A_log", read: readQwen}
	qwen35    = family{hidden: 4096, layers: 32, block: "linear_attn", marker: "A_log", read: readQwen}
	qwen35MoE = family{hidden: 2048, layers: 40, block: "linear_attn", marker: "A_log", read: readQwen}
)

func readQwen(m *Model) (layerType func(int) string) {
	c := m.Config
	mixer := block.GatedDeltaNet{
		Hidden:      m.Hidden,
		KeyHeads:    c.Size("linear_num_key_heads", 16),
		ValueHeads:  c.Size("linear_num_value_heads", 32),
		KeyWidth:    c.Size("linear_key_head_dim", 128),
		ValueWidth:  c.Size("linear_value_head_dim", 128),
		ConvTaps:    c.Size("linear_conv_kernel_dim", 4),
		NormEpsilon: c.Epsilon("rms_norm_eps", 1e-6),
		OutputGate:  neural.SiLUAfter,
		Interleaved: m.Type == "qwen3_next",
	}
	if c.Choice("output_gate_type", "silu", "swish", "sigmoid") == "sigmoid" {
		mixer.OutputGate = neural.SigmoidAfter
	}
	requireGroups(c, "linear_num_value_heads", mixer.ValueHeads, "linear_num_key_heads", mixer.KeyHeads)
	refuseDoubledBeta(c)
	m.Mixer = everyLayer(mixer)

	interval := c.Size("full_attention_interval", 4)
	return func(index int) string { return linearIf((index+1)%interval != 0) }
}
