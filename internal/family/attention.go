package family

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/block"
)

// attentionDefaults are transformers' defaults for a family. With no keyHeads there are as many as
// heads, and with no width the heads divide a token between them.
type attentionDefaults struct{ heads, keyHeads, width int }

// readAttention reads the keys that every family's softmax attention has. The result has neither a rotary
// embedding nor norms until the family sets them.
func (c *Config) readAttention(defaults attentionDefaults) block.Attention {
	heads := c.Size("num_attention_heads", defaults.heads)
	if defaults.keyHeads == 0 || c.IsNull("num_key_value_heads") {
		defaults.keyHeads = heads
	}
	a := block.Attention{
		Hidden:   c.hidden,
		Heads:    heads,
		KeyHeads: c.Size("num_key_value_heads", defaults.keyHeads),
		Width:    c.Size("head_dim", cmp.Or(defaults.width, c.hidden/heads)),
		InBias:   c.Bool("attention_bias", false),
	}
	a.OutBias = a.InBias
	a.Scale = 1 / math.Sqrt(float64(a.Width))
	c.requireGroups("num_attention_heads", a.Heads, "num_key_value_heads", a.KeyHeads)

	if c.Bool("use_sliding_window", c.Has("sliding_window")) {
		key := "sliding_window"
		if !c.Has(key) {
			key = "use_sliding_window"
		}
		c.Refuse(key, "want no sliding window: it is not supported")
	}
	return a
}
