package family

import (
	"cmp"
	"math"

	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/checkpoint"
)

// attentionDefaults are transformers' defaults for a family. With no keyHeads there are as many as
// heads, and with no width the heads divide a token between them.
type attentionDefaults struct{ heads, keyHeads, width int }

// readAttention reads the keys that every family's softmax attention has.
func readAttention(m *Model, defaults attentionDefaults) block.SoftmaxAttention {
	c := m.Config
	heads := c.Size("num_attention_heads", defaults.heads)
	if defaults.keyHeads == 0 || c.IsNull("num_key_value_heads") {
		defaults.keyHeads = heads
	}
	a := block.SoftmaxAttention{
		Hidden:   m.Hidden,
		Heads:    heads,
		KeyHeads: c.Size("num_key_value_heads", defaults.keyHeads),
		Width:    c.Size("head_dim", cmp.Or(defaults.width, m.Hidden/heads)),
		Bias:     c.Bool("attention_bias", false),
	}
	a.Scale = 1 / math.Sqrt(float64(a.Width))
	requireGroups(c, "num_attention_heads", a.Heads, "num_key_value_heads", a.KeyHeads)

	if c.Bool("use_sliding_window", c.Has("sliding_window")) {
		key := "sliding_window"
		if !c.Has(key) {
			key = "use_sliding_window"
		}
		c.Refuse(key, "want no sliding window: it is not supported")
	}
	return a
}

// readRotary reads the rotary embedding, given the share of a head that it turns by default.
// A key in rope_parameters wins over the same key outside it.
func readRotary(c *checkpoint.Config, a *block.SoftmaxAttention, defaultShare float64) {
	const shareKey, baseKey = "partial_rotary_factor", "rope_theta"
	inner, older := c.Object("rope_parameters"), c.Object("rope_scaling")
	for _, object := range []*checkpoint.Config{inner, older} {
		for _, key := range []string{"rope_type", "type"} {
			if object.String(key, "default") != "default" {
				object.Refuse(key, "want default: scaled rotary embeddings are not supported")
			}
		}
	}
	if len(older.Keys()) > 0 {
		inner = older
	}
	holderOf := func(key string) *checkpoint.Config {
		if inner.Has(key) {
			return inner
		}
		return c
	}

	a.RotaryBase = holderOf(baseKey).Float(baseKey, 10000)
	if a.RotaryBase < 1 {
		holderOf(baseKey).Refuse(baseKey, "want a number from 1 up")
	}
	share := holderOf(shareKey).Float(shareKey, defaultShare)
	a.Rotated = int(float64(a.Width) * share)
	if share < 0 || share > 1 || a.Rotated%2 != 0 {
		holderOf(shareKey).Refuse(shareKey, "want an even number of a head's %d channels", a.Width)
	}
}

// readWholeRotary is [readRotary] for a family that always turns the whole of a head.
func readWholeRotary(c *checkpoint.Config, a *block.SoftmaxAttention) {
	readRotary(c, a, 1)
	if a.Rotated != a.Width {
		c.Refuse("partial_rotary_factor", "want 1, here and in rope_parameters: this family turns whole heads")
	}
}
