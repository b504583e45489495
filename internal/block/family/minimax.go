package family

import (
	"math"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/tensor"
)

// slopes returns the log decay of each head of a layer.
type slopes func(heads, layer, layers int) *tensor.Tensor[float32]

// authorsSlopes are those of MiniMax's own code, which its own model_types name.
var authorsSlopes slopes = decay.Lightning

// transformersSlopes follow one formula for any number of heads. The authors' differ from them
// unless that number is a power of two.
func transformersSlopes(heads, layer, layers int) *tensor.Tensor[float32] {
	depth := 1 - float64(layer)/(float64(layers-1)+1e-5) + 1e-5
	gamma := tensor.New[float32](heads)
	for h := range heads {
		gamma.Set(float32(-depth*math.Exp2(-8*float64(h+1)/float64(heads))), h)
	}
	return gamma
}

func miniMax(slopes slopes) family {
	return family{
		hidden: 4096,
		layers: 32,
		block:  "self_attn",
		marker: "output_gate.weight",

		// These are rounded copies of the slopes, and tables of their powers.
		harmless: []string{"slope_rate", "query_decay", "key_decay", "diagonal_decay"},

		read: func(m *Model) func(int) string { return readMiniMax(m, slopes) },
	}
}

func readMiniMax(m *Model, slopes slopes) (layerType func(int) string) {
	c, layers := m.Config, len(m.LayerTypes)
	heads := c.Size("num_attention_heads", 32)
	width := m.Hidden / heads
	hasWidth := c.Float("head_dim", 0) != 0 // transformers takes 0 for null
	if hasWidth || width == 0 {
		width = c.Size("head_dim", width)
	}
	m.Mixer = func(index int) block.MixerSettings {
		return block.Lightning{Hidden: m.Hidden, Heads: heads, Width: width, Gamma: slopes(heads, index, layers)}
	}

	// This is the authors' form of layer_types, in which 0 is linear.
	kinds := c.Ints("attn_type_list")
	return func(index int) string {
		if index < len(kinds) {
			return linearIf(kinds[index] == 0)
		}
		return linearIf(index%2 == 1)
	}
}
