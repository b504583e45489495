package family

import (
	"math"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/tensor"
)

// MiniMax has Lightning attention in most layers.
func init() {
	register(miniMax(transformersSlopes), "minimax")
	register(miniMax(authorsSlopes), "minimax_text_01", "minimax_m1")
}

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

func miniMax(slopes slopes) *family {
	return &family{
		defaults:   defaults{hidden: 4096, layers: 32},
		readLayers: readMiniMaxLayers,
		mixers: &mixers{
			name:   "self_attn.",
			marker: "output_gate.weight",
			read:   slopes.readMixer,

			// These are rounded copies of the slopes, and tables of their powers.
			harmless: []string{"slope_rate", "query_decay", "key_decay", "diagonal_decay"},
		},
	}
}

func readMiniMaxLayers(c *Config) []string {
	// This is the authors' form of layer_types, in which 0 is linear.
	kinds := c.Ints("attn_type_list")
	return c.readLayerTypes(func(index int) string {
		if index < len(kinds) {
			return linearIf(kinds[index] == 0)
		}
		return linearIf(index%2 == 1)
	})
}

func (slopes slopes) readMixer(c *Config, index int) block.Mixer {
	c.requireSiLU("hidden_act")
	heads := c.Size("num_attention_heads", 32)
	width := c.hidden / heads
	hasWidth := c.Float("head_dim", 0) != 0 // transformers takes 0 for null
	if hasWidth || width == 0 {
		width = c.Size("head_dim", width)
	}
	return block.Lightning{Hidden: c.hidden, Heads: heads, Width: width, Gamma: slopes(heads, index, len(c.layerTypes))}
}
