package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() {
	gguf.Register(translateQwen35, "qwen35", "qwen35moe")
	gguf.Register(translateQwen3Next, "qwen3next")
}

// tiledOutputKey is no key of transformers. It says that out_proj has its columns as llama.cpp orders the value
// heads. They cannot be put back, since a quantised packet may span several heads.
const tiledOutputKey = "gguf_tiled_out_proj"

// splitInputsKey is no key of transformers. It says that the model is a Qwen3-Next under Qwen3.5's names,
// whose adapters still have those of its own family.
const splitInputsKey = "gguf_split_in_proj"

func translateQwen35(t gguf.Scope) {
	// ollama gives Qwen3-Next this architecture too, and leaves its value heads in order. Only it has this tensor.
	if anyHas(t.Layers(""), "ssm_ba.weight") {
		translateQwen3Next(t)
		return
	}
	modelType := "qwen3_5_text"
	if t.Int("expert_count", 0) > 0 {
		modelType = "qwen3_5_moe_text"
	}
	isTiled := t.Bool("ssm.v_head_reordered", true) // Only ollama writes this key.
	t.Config[tiledOutputKey] = isTiled
	mixer := translateQwenMixerKeys(t)
	mixer.isTiled = isTiled
	translateQwen(t, modelType, mixer.translateSeparate)
}

// translateQwen3Next gives newer files the names of Qwen3.5, since they have in_proj_qkvz in two tensors,
// which may differ in type.
func translateQwen3Next(t gguf.Scope) {
	mixer := translateQwenMixerKeys(t)
	if anyHas(t.Layers(""), "ssm_in.weight") {
		translateQwen(t, "qwen3_next", mixer.translateInterleaved)
	} else {
		t.Config[splitInputsKey] = true
		translateQwen(t, "qwen3_5_moe_text", mixer.translateSeparate)
	}
}

func translateQwen(t gguf.Scope, modelType string, translateMixer func(gguf.Scope)) {
	layers := translateModel(t, modelType)
	translateQwenNorm(t, "output_norm", "model.norm")
	attention := translateAttentionKeys(t, layers)
	translateRotary(t, attention.width)
	translateRouting(t, "num_experts")
	t.Config["rms_norm_eps"] = ggufEpsilon(t)
	t.Config["norm_topk_prob"] = t.Bool("norm_top_k_prob", true)
	t.Config["layer_types"] = listLayerTypes(layers, "ssm_a")
	t.Ignore("attention.recurrent_layers", "full_attention_interval")
	t.Ignore("rope.dimension_sections", "rope.mrope_", "mrope_sections") // A text has the same position in each.

	for _, l := range layers {
		translateQwenNorm(l, "attn_norm", "input_layernorm")
		translateQwenNorm(l, "post_attention_norm", "post_attention_layernorm")
		if l.HasTensor("ssm_a") {
			translateMixer(l.Under("linear_attn."))
		} else {
			attention.translate(l.Under("self_attn."))
			translateQwenNorm(l, "attn_q_norm", "self_attn.q_norm")
			translateQwenNorm(l, "attn_k_norm", "self_attn.k_norm")
		}
		if l.HasTensor("ffn_gate_inp.weight") {
			translateQwenExperts(l.Under("mlp."))
		} else {
			t.Config["intermediate_size"] = translateFeedForward(l.Under("mlp."), "", gatedTensors)
		}
	}
}

// translateQwenNorm takes off the 1 that the converter has added.
func translateQwenNorm(l gguf.Scope, from, to string) {
	l.Put(to+".weight", l.Take(from+".weight").Map(func(weight float64) float64 { return weight - 1 }))
}

func translateQwenExperts(l gguf.Scope) {
	l.Config["moe_intermediate_size"] = translateExperts(l, "gate", gatedTensors)
	shared := l.Under("shared_expert.")
	l.Config["shared_expert_intermediate_size"] = translateFeedForward(shared, "_shexp", gatedTensors)
	l.Rename("ffn_gate_inp_shexp", "shared_expert_gate")
}

// A ggufQwenMixer is the Gated DeltaNet of a file.
type ggufQwenMixer struct {
	keyHeads, valueHeads int
	keyWidth, valueWidth int

	// isTiled says that the file has the first value head of each key head, then the second of each, and so on.
	isTiled bool
}

func translateQwenMixerKeys(t gguf.Scope) ggufQwenMixer {
	sizes := readSSDSizes(t) // llama.cpp uses the keys of Mamba-2.
	t.Config["linear_num_key_heads"] = sizes.groups
	t.Config["linear_num_value_heads"] = sizes.heads
	t.Config["linear_key_head_dim"] = sizes.stateSize
	t.Config["linear_value_head_dim"] = sizes.width
	t.Config["linear_conv_kernel_dim"] = sizes.convTaps
	return ggufQwenMixer{
		keyHeads: sizes.groups, valueHeads: sizes.heads,
		keyWidth: sizes.stateSize, valueWidth: sizes.width,
	}
}

func (m ggufQwenMixer) keys() int  { return m.keyHeads * m.keyWidth }
func (m ggufQwenMixer) group() int { return m.valueHeads / m.keyHeads }

// untiled puts the value heads of each key head together. They start at some row, and have so many rows each.
func (m ggufQwenMixer) untiled(t gguf.Tensor, first, height int) gguf.Tensor {
	if !m.isTiled {
		return t
	}
	return t.Transpose(gguf.Grid{First: first, Outer: m.group(), Inner: m.keyHeads, Height: height})
}

func (m ggufQwenMixer) translateInterleaved(l gguf.Scope) {
	l.Rename("ssm_in", "in_proj_qkvz")
	l.Rename("ssm_ba", "in_proj_ba")
	m.translateRest(l)
}

func (m ggufQwenMixer) translateSeparate(l gguf.Scope) {
	qkv, z := m.takeQKVAndZ(l)
	l.Put("in_proj_qkv.weight", m.untiled(qkv, 2*m.keys(), m.valueWidth))
	l.Put("in_proj_z.weight", m.untiled(z, 0, m.valueWidth))
	b, a := m.takeBAndA(l)
	l.Put("in_proj_b.weight", m.untiled(b, 0, 1))
	l.Put("in_proj_a.weight", m.untiled(a, 0, 1))
	m.translateRest(l)
}

func (m ggufQwenMixer) takeQKVAndZ(l gguf.Scope) (qkv, z gguf.Tensor) {
	if !l.HasTensor("attn_qkv_gate.weight") {
		return l.Take("attn_qkv.weight"), l.Take("attn_gate.weight")
	}
	values := m.valueHeads * m.valueWidth
	parts := l.Take("attn_qkv_gate.weight").Split(2*m.keys()+values, values)
	return parts[0], parts[1]
}

func (m ggufQwenMixer) takeBAndA(l gguf.Scope) (b, a gguf.Tensor) {
	var joined gguf.Tensor
	switch {
	case l.HasTensor("ssm_beta_alpha.weight"):
		joined = l.Take("ssm_beta_alpha.weight")
	case l.HasTensor("ssm_ba.weight"):
		joined = l.Take("ssm_ba.weight").Transpose(gguf.Grid{Outer: m.keyHeads, Inner: 2, Height: m.group()})
	default:
		return l.Take("ssm_beta.weight").Split(m.valueHeads)[0], l.Take("ssm_alpha.weight").Split(m.valueHeads)[0]
	}
	parts := joined.Split(m.valueHeads, m.valueHeads)
	return parts[0], parts[1]
}

// translateRest translates all but the projections of the input.
func (m ggufQwenMixer) translateRest(l gguf.Scope) {
	l.Put("conv1d.weight", m.untiled(l.Take("ssm_conv1d.weight"), 2*m.keys(), m.valueWidth))
	l.Put("A_log", m.untiled(logRates(l), 0, 1))
	l.Put("dt_bias", m.untiled(l.Take("ssm_dt.bias", "ssm_dt"), 0, 1)) // The second name is ollama's.
	l.Rename("ssm_norm", "norm")
	l.Rename("ssm_out", "out_proj")
}
