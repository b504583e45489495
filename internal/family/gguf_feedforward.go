package family

import (
	"strconv"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

var (
	gatedTensors   = block.SwiGLU(0, 0).Tensors
	ungatedTensors = block.FeedForwardTensors{Up: gatedTensors.Up, Down: gatedTensors.Down}
)

// translateFeedForward translates a block whose tensors have some suffix in the file, and returns its inner width.
func translateFeedForward(l gguf.Scope, suffix string, names block.FeedForwardTensors) int {
	if names.Gate != "" {
		l.Rename("ffn_gate"+suffix, names.Gate)
	}
	l.Rename("ffn_down"+suffix, names.Down)
	if l.HasTensor("ffn_up" + suffix + ".bias") {
		l.Config["mlp_bias"] = true
	}
	return l.Rename("ffn_up"+suffix, names.Up).Rows()
}

// translateRouting translates the keys that all experts have, given the family's name for their number.
func translateRouting(t gguf.Scope, countKey string) {
	t.Config[countKey] = t.Int("expert_count", 0)
	t.Config["num_experts_per_tok"] = t.Int("expert_used_count", 0)
	t.Ignore("expert_feed_forward_length", "expert_shared_feed_forward_length")
}

// translateSigmoidRouting is translateRouting for a [sigmoidRouter].
func translateSigmoidRouting(t gguf.Scope, countKey string, normalises bool) {
	const sigmoid = 2
	translateRouting(t, countKey)
	t.Config["n_group"] = max(t.Int("expert_group_count", 1), 1)
	t.Config["topk_group"] = max(t.Int("expert_group_used_count", t.Int("expert_group_count", 1)), 1)
	t.Config["norm_topk_prob"] = t.Bool("expert_weights_norm", normalises)
	t.Config["routed_scaling_factor"] = ggufMultiplier(t, "expert_weights_scale")
	if t.Int("expert_gating_func", sigmoid) != sigmoid {
		t.Refuse("expert_gating_func", "want %d, which is the sigmoid", sigmoid)
	}
}

// ggufMultiplier returns a factor, for which llama.cpp takes 0 to mean none.
func ggufMultiplier(t gguf.Scope, key string) float64 {
	if factor := t.Float(key, 0); factor != 0 {
		return factor
	}
	return 1
}

// translateExperts translates a router and its experts, and returns their inner width. Each expert gets tensors
// of its own, since the file's gates and its other inputs may differ in type.
func translateExperts(l gguf.Scope, router string, names block.FeedForwardTensors) (inner int) {
	l.Rename("ffn_gate_inp", router)
	if l.HasTensor("exp_probs_b.bias") {
		l.Put(router+".e_score_correction_bias", l.Take("exp_probs_b.bias"))
	}
	count := l.Size("expert_count", 0)
	if l.Err() != nil {
		return 1
	}
	unstack := func(name string) []gguf.Tensor { return l.Take(name + ".weight").Unstack(count) }

	var gates, ups []gguf.Tensor
	switch {
	case names.Gate == "":
		ups = unstack("ffn_up_exps")
	case l.HasTensor("ffn_gate_up_exps.weight"):
		for _, both := range unstack("ffn_gate_up_exps") {
			halves := both.Split(both.Rows()/2, both.Rows()/2)
			gates, ups = append(gates, halves[0]), append(ups, halves[1])
		}
	default:
		gates, ups = unstack("ffn_gate_exps"), unstack("ffn_up_exps")
	}
	putExperts(l, names.Gate, gates)
	putExperts(l, names.Up, ups)
	putExperts(l, names.Down, unstack("ffn_down_exps"))
	return ups[0].Rows()
}

func putExperts(l gguf.Scope, name string, weights []gguf.Tensor) {
	for index, weight := range weights {
		l.Put("experts."+strconv.Itoa(index)+"."+name+".weight", weight)
	}
}
