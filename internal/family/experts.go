package family

import (
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
)

// This file reads what several families' experts have in common.

// mixtralExpert returns a SwiGLU block under the names that Mixtral gave its experts' tensors.
func mixtralExpert(hidden, inner int) block.FeedForward {
	expert := block.SwiGLU(hidden, inner)
	expert.Tensors = block.FeedForwardTensors{Gate: "w1", Up: "w3", Down: "w2"}
	return expert
}

// underMixtralName returns the loader of a layer's second half, given the tensor that it must have.
// transformers saves that half under Mixtral's name, unless it is told to keep its own.
func underMixtralName(l block.Layer, marker string) graph.Loader {
	if l.Has("mlp." + marker) {
		return l.Under("mlp.")
	}
	return l.Under("block_sparse_moe.")
}

// A sigmoidRouter is DeepSeek-V3's way to choose experts, with a family's keys and their defaults.
type sigmoidRouter struct {
	countKey, activeKey, groupsKey, normaliseKey string

	count, active int
	scale         float64
}

// readExperts returns experts of some kind. transformers adds no loss for this router, even with
// output_router_logits, so neither does training.
func (r sigmoidRouter) readExperts(c *Config, expert block.FeedForward) block.Experts {
	count := c.Int(r.countKey, r.count, 1, mostExperts)
	groups := c.Int(r.groupsKey, 1, 1, max(count/2, 1)) // A group is ranked by its two best experts.
	if count%groups != 0 {
		c.Refuse(r.groupsKey, "want equal groups of the %d experts", count)
	}
	activeGroups := c.Int("topk_group", 1, 1, groups)
	if activeGroups < groups && !c.Bool("use_grouped_topk", true) {
		c.Refuse("use_grouped_topk", "want true, or topk_group to be all %d groups", groups)
	}
	c.Choice("moe_router_activation_func", "sigmoid")
	c.Choice("scoring_func", "sigmoid")

	const scaleKey = "routed_scaling_factor"
	scale := c.Float(scaleKey, r.scale)
	c.checkMultiplier(scaleKey, scale)
	return block.Experts{
		Count:   count,
		Expert:  expert,
		Router:  []string{"gate"},
		Sigmoid: true,
		Routing: graph.Routing{
			Active:       c.Int(r.activeKey, r.active, 1, count/groups*activeGroups),
			Groups:       groups,
			ActiveGroups: activeGroups,
			Normalise:    c.Bool(r.normaliseKey, true),
			Scale:        scale,
		},
	}
}
