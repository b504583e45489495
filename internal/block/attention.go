package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// Attention is causal softmax attention with grouped keys and values. Its weights are q_proj, k_proj,
// v_proj and o_proj.
type Attention struct {
	Hidden          int
	Heads, KeyHeads int
	Width           int
	InBias, OutBias bool
	Scale           float64 // of the scores

	// Rotary has no frequencies if there is no rotary embedding.
	Rotary neural.RotarySettings

	// QueryKeyNorms is nil unless there are q_norm and k_norm. Each normalises one head at a time, or with
	// NormsSpanHeads all of a token's heads together.
	QueryKeyNorms  Norms
	NormsSpanHeads bool

	// Gated says that q_proj has a gate for the output after the query of each head.
	Gated bool
}

func (s Attention) queries() int { return s.Heads * s.Width }
func (s Attention) keys() int    { return s.KeyHeads * s.Width }

// Load reads the weights.
func (s Attention) Load(l graph.Loader) graph.Block {
	queries := graph.Whole("q_proj", s.queries())
	if s.Gated {
		queries = graph.Interleaved("q_proj", s.Heads, s.Width, s.Width)
	}
	inputs := []graph.Part{graph.Whole("k_proj", s.keys()), graph.Whole("v_proj", s.keys()), queries}

	return &attention{
		Attention: s,

		in:        l.Projection(graph.Stack{Cols: s.Hidden, Parts: inputs, Bias: s.InBias}),
		queryNorm: s.loadNorm(l, "q_norm", s.Heads),
		keyNorm:   s.loadNorm(l, "k_norm", s.KeyHeads),
		rotary:    l.Rotary(s.Width, s.Rotary),
		cache:     l.Cache(s.KeyHeads, s.Width, s.Width, s.Scale),
		out:       l.Projection(graph.Dense("o_proj", s.Hidden, s.queries()).WithBias(s.OutBias)),
	}
}

func (s Attention) loadNorm(l graph.Loader, name string, heads int) graph.Block {
	switch {
	case s.QueryKeyNorms == nil:
		return Identity
	case s.NormsSpanHeads:
		return s.QueryKeyNorms.Load(l, name, 1, heads*s.Width)
	}
	return s.QueryKeyNorms.Load(l, name, heads, s.Width)
}

type attention struct {
	Attention
	in, out            *graph.Projection
	queryNorm, keyNorm graph.Block
	rotary             *neural.Rotary
	cache              *graph.Cache
}

func (a *attention) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(a.in, x).Split()
	k := a.keyNorm.Forward(p, projected.Next(a.keys()))
	v := projected.Next(a.keys())
	q := a.queryNorm.Forward(p, projected.Next(a.queries()))

	o := p.Attend(a.cache, p.Rotate(a.rotary, q.LastUse()), p.Rotate(a.rotary, k.LastUse()), v)
	if a.Gated {
		o = p.Gate(o.LastUse(), neural.Sigmoid, projected.Next(a.queries()))
	}
	return p.Project(a.out, o)
}
