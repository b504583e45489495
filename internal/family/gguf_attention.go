package family

import (
	"cmp"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

// A ggufAttention is the softmax attention of a file.
type ggufAttention struct {
	keyHeads, width int

	// pairsAreNeighbours says that the converter has put the two rows of each rotary pair together, in the
	// queries and the keys. transformers has them half a head apart.
	pairsAreNeighbours bool
}

// translateAttentionKeys sets the keys that [Config.readAttention] reads.
func translateAttentionKeys(t gguf.Scope, layers []gguf.Scope) ggufAttention {
	heads := t.Size("attention.head_count", 0)
	width := max(t.Size("embedding_length", 0)/heads, 1)
	for _, l := range layers {
		if l.HasTensor("attn_output.weight") {
			shape := l.Take("attn_output.weight").Shape
			width = shape[len(shape)-1] / heads // Not every family has a key for it.
		}
	}
	a := ggufAttention{
		keyHeads: cmp.Or(t.Int("attention.head_count_kv", 0), heads),
		width:    t.Size("attention.key_length", width),
	}
	if t.Size("attention.value_length", a.width) != a.width {
		t.Refuse("attention.value_length", "want the width of the keys, which is %d", a.width)
	}
	t.Config["num_attention_heads"] = heads
	t.Config["num_key_value_heads"] = a.keyHeads
	t.Config["head_dim"] = a.width
	t.Config["attention_bias"] = anyHas(layers, "attn_output.bias")
	return a
}

// translate translates the projections of one layer.
func (a ggufAttention) translate(l gguf.Scope) {
	l.Rename("attn_output", "o_proj")
	for _, suffix := range l.Suffixes("attn_output") {
		q, k, v := takeQKV(l, suffix, a.keyHeads*a.width)
		if a.pairsAreNeighbours {
			pairs := gguf.Grid{Outer: a.width / 2, Inner: 2, Height: 1}
			q, k = q.Transpose(pairs), k.Transpose(pairs)
		}
		l.Put("q_proj"+suffix, q)
		l.Put("k_proj"+suffix, k)
		l.Put("v_proj"+suffix, v)
	}
}

// takeQKV returns the weights or the biases of the queries, and of so many keys and values. The converter may
// have joined them.
func takeQKV(l gguf.Scope, suffix string, keys int) (q, k, v gguf.Tensor) {
	if !l.HasTensor("attn_qkv" + suffix) {
		return l.Take("attn_q" + suffix), l.Take("attn_k" + suffix), l.Take("attn_v" + suffix)
	}
	joined := l.Take("attn_qkv" + suffix)
	parts := joined.Split(joined.Rows()-2*keys, keys, keys)
	return parts[0], parts[1], parts[2]
}

// translateRotary sets the keys that [Config.readRotary] reads, for heads of some width.
func translateRotary(t gguf.Scope, width int) {
	t.Config["partial_rotary_factor"] = shareOf(t.Int("rope.dimension_count", width), width)
	keys := map[string]any{"rope_theta": t.Float("rope.freq_base", usualRotaryBase)}
	t.Config["rope_parameters"] = keys
	if t.HasTensor("rope_freqs.weight") {
		keys[divisorsKey] = t.Floats("rope_freqs.weight")
	}

	factor := t.Float("rope.scaling.factor", t.Float("rope.scale_linear", 0))
	switch scaling := t.String("rope.scaling.type", "linear"); {
	case scaling == "none" || scaling == "linear" && factor == 0:
	case scaling == "linear":
		keys["rope_type"], keys["factor"] = scaling, factor
	case scaling == "yarn":
		keys["rope_type"], keys["factor"] = scaling, cmp.Or(factor, 1)
		translateYaRN(t, keys)
	default:
		t.Refuse("rope.scaling.type", "want none, linear or yarn")
	}
	t.Ignore("rope.scaling.finetuned", "rope.scaling.original_context_length")
}

var yarnKeys = map[string]string{
	"rope.scaling.original_context_length": "original_max_position_embeddings",
	"rope.scaling.yarn_attn_factor":        "attention_factor",
	"rope.scaling.yarn_beta_fast":          "beta_fast",
	"rope.scaling.yarn_beta_slow":          "beta_slow",
}

func translateYaRN(t gguf.Scope, keys map[string]any) {
	for key, name := range yarnKeys {
		if t.Has(key) {
			keys[name] = t.Float(key, 0)
		}
	}
	keys["truncate"] = t.Bool("rope.scaling.yarn_truncate", true)
}
