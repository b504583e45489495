package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// ChannelMix is the feed-forward block of RWKV-7, whose input blends a token with the one before it. Its weights
// are x_k, key and value.
type ChannelMix struct {
	Hidden, Inner int
	Activation    neural.Activation
}

// Load reads the weights.
func (s ChannelMix) Load(l graph.Loader) graph.Block {
	tensors := FeedForwardTensors{Up: "key", Down: "value"}
	return &channelMix{
		shift:       l.Shift(s.Hidden),
		mu:          l.Vector("x_k", s.Hidden, s.Hidden),
		feedForward: FeedForward{Hidden: s.Hidden, Inner: s.Inner, Activation: s.Activation, Tensors: tensors}.Load(l),
	}
}

type channelMix struct {
	shift       *graph.Conv
	mu          *graph.Vector // the share of the previous token
	feedForward graph.Block
}

func (m *channelMix) Forward(p *graph.Pass, x graph.Value) graph.Value {
	previous := p.Convolve(m.shift, x)
	return m.feedForward.Forward(p, p.Lerp(x, previous, p.Repeat(m.mu, x)))
}
