package family

import "github.com/linattn/linattn/internal/checkpoint/gguf"

func init() { gguf.Register(translateKimi, "kimi-linear") }

// exactExpansionKey is no key of transformers. It says that kv_b_proj was made from quantised tensors, whose values
// must not be rounded again.
const exactExpansionKey = "gguf_exact_kv_b_proj"

func translateKimi(t gguf.Scope) {
	layers := translateModel(t, "kimi_linear")
	t.Config["layer_types"] = listLayerTypes(layers, "ssm_a")
	t.Config["rms_norm_eps"] = ggufEpsilon(t)
	t.Config["linear_head_dim"] = t.Size("kda.head_dim", 0)
	t.Config["linear_conv_kernel_dim"] = t.Size("ssm.conv_kernel", 4)
	t.Config["num_shared_experts"] = t.Size("expert_shared_count", 1)
	translateSigmoidRouting(t, "num_experts", true)
	t.Ignore("leading_dense_block_count")
	attention := translateLatentKeys(t, layers)

	var feedForwards []string
	for _, l := range layers {
		l.Rename("attn_norm", "input_layernorm")
		l.Rename("ffn_norm", "post_attention_layernorm")
		if l.HasTensor("ssm_a") {
			translateKDA(l.Under("self_attn."))
		} else {
			attention.translate(l.Under("self_attn."))
		}
		feedForwards = append(feedForwards, translateKimiFeedForward(l))
	}
	t.Config["mlp_layer_types"] = feedForwards
}

// translateKimiFeedForward returns the block's entry in mlp_layer_types.
func translateKimiFeedForward(l gguf.Scope) string {
	if !l.HasTensor("ffn_gate_inp.weight") {
		l.Config["intermediate_size"] = translateFeedForward(l.Under("mlp."), "", gatedTensors)
		return "dense"
	}
	l = l.Under("block_sparse_moe.")
	l.Config["moe_intermediate_size"] = translateExperts(l, "gate", mixtralExpert(0, 0).Tensors)
	translateFeedForward(l.Under("shared_experts."), "_shexp", gatedTensors)
	return "sparse"
}

func translateKDA(l gguf.Scope) {
	rates := logRates(l)
	heads := rates.Rows()
	l.Config["linear_num_heads"] = heads
	q, k, v := takeQKV(l, ".weight", heads*l.Size("kda.head_dim", 0))
	l.Put("q_proj.weight", q)
	l.Put("k_proj.weight", k)
	l.Put("v_proj.weight", v)
	for _, input := range []string{"q", "k", "v"} {
		l.Rename("ssm_conv1d_"+input, input+"_conv1d")
	}
	for _, half := range []string{"f_a", "f_b", "g_a", "g_b"} {
		l.Rename("ssm_"+half, half+"_proj")
	}
	l.Rename("ssm_beta", "b_proj")
	l.Rename("ssm_norm", "o_norm")
	l.Rename("attn_output", "o_proj")
	l.Put("dt_bias", l.Take("ssm_dt.bias"))
	l.Put("A_log", rates)
}

// A ggufLatent is the latent attention of a file.
type ggufLatent struct{ heads, ownWidth, valueWidth, rank int }

func translateLatentKeys(t gguf.Scope, layers []gguf.Scope) ggufLatent {
	sharedWidth := t.Int("rope.dimension_count", 0)
	a := ggufLatent{
		heads:      t.Size("attention.head_count", 0),
		ownWidth:   t.Size("attention.key_length_mla", 0) - sharedWidth,
		valueWidth: t.Size("attention.value_length_mla", 0),
		rank:       t.Size("attention.kv_lora_rank", 0),
	}
	t.Config["num_attention_heads"] = a.heads
	t.Config["qk_nope_head_dim"] = a.ownWidth
	t.Config["qk_rope_head_dim"] = sharedWidth
	t.Config["v_head_dim"] = a.valueWidth
	t.Config["kv_lora_rank"] = a.rank
	t.Config["attention_bias"] = anyHas(layers, "attn_kv_a_mqa.bias")
	if rank := t.Int("attention.q_lora_rank", 0); rank > 0 {
		t.Config["q_lora_rank"] = rank
	}

	// These describe llama.cpp's cache, and a rotary embedding that the family does not have.
	t.Ignore("attention.head_count_kv", "attention.key_length", "attention.value_length", "rope.")
	return a
}

func (a ggufLatent) translate(l gguf.Scope) {
	if l.HasTensor("attn_q_a.weight") {
		l.Rename("attn_q_a", "q_a_proj")
		l.Rename("attn_q_a_norm", "q_a_layernorm")
		l.Rename("attn_q_b", "q_b_proj")
	} else {
		l.Rename("attn_q", "q_proj")
	}
	l.Rename("attn_kv_a_mqa", "kv_a_proj_with_mqa")
	l.Rename("attn_kv_a_norm", "kv_a_layernorm")
	l.Rename("attn_output", "o_proj")
	if l.HasTensor("attn_kv_b.weight") {
		l.Rename("attn_kv_b", "kv_b_proj")
		return
	}
	keys := l.Take("attn_k_b.weight").Reshape(a.heads, a.rank, a.ownWidth)
	values := l.Take("attn_v_b.weight").Reshape(a.heads, a.valueWidth, a.rank)
	if keys.Type.IsQuantised() || values.Type.IsQuantised() {
		l.Config[exactExpansionKey] = true
	}
	shape := []int{a.heads * (a.ownWidth + a.valueWidth), a.rank}
	l.Put("kv_b_proj.weight", gguf.Compute(shape, []gguf.Tensor{keys, values}, a.joinExpansions))
}

// joinExpansions makes kv_b_proj again. The converter has cut it in two, and transposed each head's keys.
func (a ggufLatent) joinExpansions(dst []float32, inputs [][]float32) {
	keys, values := inputs[0], inputs[1]
	keyWeights, valueWeights := a.ownWidth*a.rank, a.valueWidth*a.rank
	for head := range a.heads {
		rows := dst[head*(keyWeights+valueWeights):]
		for i, weight := range keys[head*keyWeights:][:keyWeights] {
			rows[i%a.ownWidth*a.rank+i/a.ownWidth] = weight
		}
		copy(rows[keyWeights:], values[head*valueWeights:][:valueWeights])
	}
}
