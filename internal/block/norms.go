package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// Norms is what the norms of a model have in common, apart from those in its mixers.
type Norms interface {
	// Load reads a norm for tokens of so many heads, which share one weight.
	Load(l graph.Loader, name string, heads, width int) graph.Block
}

// RMSNorms are the usual [Norms].
type RMSNorms struct {
	Epsilon float64
	Offset  float32 // is added to each weight. Qwen stores its weights less 1.
}

// Load implements [Norms].
func (s RMSNorms) Load(l graph.Loader, name string, heads, width int) graph.Block {
	settings := neural.NormSettings{Channels: heads * width, Groups: heads, Epsilon: s.Epsilon, Offset: s.Offset}
	return l.Norm(name, width, settings)
}

// LayerNorms are [Norms] that take away the mean as well. Each head has its own weights.
type LayerNorms struct {
	Epsilon float64
	Bias    bool
}

// Load implements [Norms].
func (s LayerNorms) Load(l graph.Loader, name string, heads, width int) graph.Block {
	settings := graph.LayerNormSettings{Channels: heads * width, Groups: heads, Epsilon: s.Epsilon, Bias: s.Bias}
	return l.LayerNorm(name, settings)
}
