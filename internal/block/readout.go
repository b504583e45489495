package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// readoutSettings describe how most mixers end: a norm of each head, perhaps with a gate, and then a projection.
type readoutSettings struct {
	hidden, heads, width int
	epsilon              float64
	gate                 neural.Gate

	// If groups is above 1, the heads lie in so many groups, and the projection takes one of each in turn.
	groups int

	// These name the weights. The norm has none if its name is empty.
	norm, output string
}

// gates returns how many output gates a token has, which may be none.
func (s readoutSettings) gates() int {
	if s.gate == neural.NoGate {
		return 0
	}
	return s.heads * s.width
}

func (s readoutSettings) isTiled() bool { return s.groups > 1 && s.groups < s.heads }

func (s readoutSettings) load(l graph.Loader) readout {
	channels := s.heads * s.width
	settings := neural.NormSettings{Channels: channels, Groups: s.heads, Epsilon: s.epsilon, Gate: s.gate}
	r := readout{readoutSettings: s}
	if s.norm == "" {
		r.gatedNorm = l.UnweightedNorm(settings)
	} else {
		r.gatedNorm = l.Norm(s.norm, s.width, settings)
	}
	output := graph.Dense(s.output, s.hidden, channels)
	if s.isTiled() && l.Err() == nil {
		output.ColumnOrder = graph.TransposedOrder(s.heads, s.groups, s.width)
	}
	r.projection = l.Projection(output)
	return r
}

type readout struct {
	readoutSettings
	gatedNorm  *graph.Norm
	projection *graph.Projection
}

// forward returns the mixer's output, given the operator's, which it may overwrite, and any gates z.
func (r readout) forward(p *graph.Pass, o, z graph.Value) graph.Value {
	o = p.GatedNorm(r.gatedNorm, o.LastUse(), z)
	if r.isTiled() {
		o = p.TransposeHeads(o, r.groups, r.width)
	}
	return p.Project(r.projection, o)
}
