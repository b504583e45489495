package block

import (
	"math"

	"github.com/linattn/linattn/internal/graph"
)

// LatentAttention is DeepSeek's softmax attention, as Kimi Linear has it: with no rotary embedding. A token's
// keys and values all come from one narrow vector, apart from the end of each key, which the heads share.
type LatentAttention struct {
	Hidden, Heads int

	// A query or a key has OwnWidth channels and then SharedWidth more.
	OwnWidth, SharedWidth, ValueWidth int

	// These are the widths of the narrow vectors. With a QueryRank of 0 the queries have none.
	KeyValueRank, QueryRank int

	// Bias is that of the projections to the narrow vectors, and of the output's.
	Bias bool

	// ExactExpansion keeps kv_b_proj in float32 at every precision.
	ExactExpansion bool
}

func (s LatentAttention) keyWidth() int { return s.OwnWidth + s.SharedWidth }

// latentNorms are those of the narrow vectors. Neither transformers nor the authors give them rms_norm_eps.
var latentNorms = RMSNorms{Epsilon: 1e-6}

// Load reads the weights.
func (s LatentAttention) Load(l graph.Loader) graph.Block {
	compress := graph.Dense("kv_a_proj_with_mqa", s.KeyValueRank+s.SharedWidth, s.Hidden)
	keysAndValues := graph.Interleaved("kv_b_proj", s.Heads, s.OwnWidth, s.ValueWidth)
	expand := graph.Stack{Cols: s.KeyValueRank, Parts: []graph.Part{keysAndValues}}
	if s.ExactExpansion {
		expand = expand.Exact()
	}
	return &latentAttention{
		LatentAttention: s,

		queries:  s.loadQueries(l),
		compress: l.Projection(compress.WithBias(s.Bias)),
		norm:     latentNorms.Load(l, "kv_a_layernorm", 1, s.KeyValueRank),
		expand:   l.Projection(expand),
		cache:    l.Cache(s.Heads, s.keyWidth(), s.ValueWidth, 1/math.Sqrt(float64(s.keyWidth()))),
		out:      l.Projection(graph.Dense("o_proj", s.Hidden, s.Heads*s.ValueWidth).WithBias(s.Bias)),
	}
}

func (s LatentAttention) loadQueries(l graph.Loader) graph.Block {
	queries := s.Heads * s.keyWidth()
	if s.QueryRank == 0 {
		return loadProjection(l, graph.Dense("q_proj", queries, s.Hidden))
	}
	return Chain(
		loadProjection(l, graph.Dense("q_a_proj", s.QueryRank, s.Hidden).WithBias(s.Bias)),
		latentNorms.Load(l, "q_a_layernorm", 1, s.QueryRank),
		loadProjection(l, graph.Dense("q_b_proj", queries, s.QueryRank)),
	)
}

type latentAttention struct {
	LatentAttention
	queries, norm         graph.Block
	compress, expand, out *graph.Projection
	cache                 *graph.Cache
}

func (a *latentAttention) Forward(p *graph.Pass, x graph.Value) graph.Value {
	compressed := p.Project(a.compress, x).Split()
	latent := a.norm.Forward(p, compressed.Next(a.KeyValueRank))
	expanded := p.Project(a.expand, latent).Split()

	q := a.queries.Forward(p, x)
	k := p.ExtendHeads(expanded.Next(a.Heads*a.OwnWidth), a.Heads, compressed.Next(a.SharedWidth))
	v := expanded.Next(a.Heads * a.ValueWidth)
	return p.Project(a.out, p.Attend(a.cache, q, k, v))
}
