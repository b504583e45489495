package family

import (
	"math"
	"slices"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/block"
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/tensor"
)

// MiniMax has Lightning attention in most layers, experts in all, and factors on both sides of each residual.
func init() {
	converted := miniMax{slopes: transformersSlopes, postNorm: true}.family()
	converted.mixers.tables = lightningTables
	register(converted, "minimax")
	register(miniMax{slopes: decay.Lightning}.family(), "minimax_text_01", "minimax_m1")
}

// A miniMax is what the code in transformers and the authors' own differ in.
type miniMax struct {
	slopes   func(heads, layer, layers int) *tensor.Tensor[float32] // the log decay of each head
	postNorm bool                                                   // the default of the key postnorm
}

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

func (m miniMax) family() *family {
	return &family{
		defaults:   defaults{hidden: 4096, layers: 32, vocabulary: 32000, positions: 1 << 17, deviation: 0.02},
		names:      usualNames,
		layerTypes: []string{linear, softmax},
		readLayers: readMiniMaxLayers,
		read:       m.read,
		modules:    modules{renames: []string{"block_sparse_moe.", "mlp."}},
		padding:    optionalPadding,
		mixers: &mixers{
			name:   "self_attn.",
			marker: "output_gate.weight",
			read:   m.readMixer,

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

func (m miniMax) read(c *Config) block.Architecture {
	m.readMixer(c, 0) // This checks the mixers' keys before any weight is read.
	if c.Has("attn_type_list") && len(c.Ints("attn_type_list")) < len(c.layerTypes) {
		c.Refuse("attn_type_list", "want an entry for each of the %d layers", len(c.layerTypes))
	}
	attention := readMiniMaxAttention(c)
	experts := readMiniMaxExperts(c)

	aroundMixer := m.readResidual(c, "linear_attn", "linear_attention")
	aroundAttention := m.readResidual(c, "full_attn", "full_attention")
	aroundExperts := m.readResidual(c, "mlp", "mlp")
	return block.Architecture{
		Norms: block.RMSNorms{Epsilon: c.Epsilon("rms_norm_eps", 1e-5)},
		Layer: func(l block.Layer, index int) {
			if c.layerTypes[index] == linear {
				aroundMixer(l, "input_layernorm", m.readMixer(c, index).Load(l.Under("self_attn.")))
			} else {
				aroundAttention(l, "input_layernorm", attention.Load(l.Under("self_attn.")))
			}
			aroundExperts(l, "post_attention_layernorm", experts.Load(underMixtralName(l, "gate.weight")))
		},
	}
}

// readResidual returns what adds α·h + β·b(norm(h)) to a layer, or with postnorm α·norm(h) + β·b(norm(h)).
// It is given the name of the block in transformers' keys, and in the authors'.
func (m miniMax) readResidual(c *Config, name, authorsName string) func(l block.Layer, norm string, b graph.Block) {
	alphaKey := c.spelling("layernorm_"+authorsName+"_alpha", name+"_alpha_factor")
	alpha := c.readMultiplier(alphaKey)
	beta := c.readMultiplier(c.spelling("layernorm_"+authorsName+"_beta", name+"_beta_factor"))
	if c.Bool("postnorm", m.postNorm) {
		return func(l block.Layer, norm string, b graph.Block) {
			l.Add(block.Chain(l.Norm(norm), block.Sum(l.Scale(alpha), block.Chain(b, l.Scale(beta)))))
		}
	}

	const mostGrowth = 1e6
	if math.Pow(math.Abs(alpha), float64(len(c.layerTypes))) > mostGrowth {
		c.Refuse(alphaKey, "want a smaller factor, or postnorm to be true: the tokens would grow with every layer")
	}
	return func(l block.Layer, norm string, b graph.Block) {
		l.Add(block.Sum(l.Scale(alpha), block.Chain(l.Norm(norm), b, l.Scale(beta))))
	}
}

func (m miniMax) readMixer(c *Config, index int) block.Mixer {
	c.requireSiLU("hidden_act")
	heads := c.Size("num_attention_heads", 32)
	width := c.hidden / heads
	hasWidth := c.Float("head_dim", 0) != 0 // transformers takes 0 for null
	if hasWidth || width == 0 {
		width = c.Size("head_dim", width)
	}
	gamma := m.slopes(heads, index, len(c.layerTypes))
	return block.Lightning{Hidden: c.hidden, Heads: heads, Width: width, Gamma: gamma}
}

func readMiniMaxAttention(c *Config) block.Attention {
	attention := c.readAttention(attentionDefaults{heads: 32, keyHeads: 8})
	if attention.InBias {
		c.Refuse("attention_bias", "want false: this family has no biases")
	}
	attention.Rotary = readMiniMaxRotary(c, attention.Width)
	return attention
}

// readMiniMaxRotary turns only the first rotary_dim channels of a head, as the published models were
// trained to. transformers 5.17 ignores that key.
func readMiniMaxRotary(c *Config, width int) neural.RotarySettings {
	rotated := c.Int("rotary_dim", width, 1, width)
	if rotated%2 != 0 {
		c.Refuse(c.spelling("rotary_dim", "head_dim"), "want an even number of channels to turn, not %d", rotated)
	}
	return c.readWholeRotary(rotated, 1e6)
}

func readMiniMaxExperts(c *Config) block.Experts {
	const sharedKey = "shared_intermediate_size"
	if slices.ContainsFunc(c.IntOrInts(sharedKey), func(inner int) bool { return inner != 0 }) {
		c.Refuse(sharedKey, "want 0, as in the published models: a shared expert is not supported in this family")
	}
	count := c.Int(c.spelling("num_experts", "num_local_experts"), 8, 1, mostExperts)
	return block.Experts{
		Count:  count,
		Expert: mixtralExpert(c.hidden, c.Size("intermediate_size", 14336)),
		Router: []string{"gate"},
		Routing: graph.Routing{
			Active:      c.Int("num_experts_per_tok", 2, 1, count),
			Normalise:   true,
			BalanceLoss: c.readBalanceLoss(),
		},
	}
}

// lightningTables returns the slopes of a mixer, and the decays within a chunk of block_size tokens.
func lightningTables(c *Config, index int) Tables {
	const mostElements = 1 << 29 // in all the layers. The published models have 0.3 billion.
	heads := c.Size("num_attention_heads", 32)
	longest := int(math.Sqrt(float64(mostElements / heads / len(c.layerTypes))))
	chunk := c.Int("block_size", 256, 1, max(longest, 1))
	gamma := transformersSlopes(heads, index, len(c.layerTypes))

	slopes := tensor.New[float32](heads, 1, 1)
	fromStart, toEnd := tensor.New[float32](heads, chunk, 1), tensor.New[float32](heads, chunk, 1)
	between := tensor.New[float32](1, heads, chunk, chunk)
	for h := range heads {
		over := func(tokens int) float32 { return float32(math.Exp(float64(gamma.At(h)) * float64(tokens))) }
		slopes.Set(-gamma.At(h), h, 0, 0)
		for query := range chunk {
			fromStart.Set(over(query+1), h, query, 0)
			toEnd.Set(over(chunk-1-query), h, query, 0)
			for key := range query + 1 {
				between.Set(over(query-key), 0, h, query, key)
			}
		}
	}
	return Tables{"slope_rate": slopes, "query_decay": fromStart, "key_decay": toEnd, "diagonal_decay": between}
}
