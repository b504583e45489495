package block

import "github.com/linattn/linattn/internal/graph"

// A Layer is one layer of a model while it loads. Its loader has the layer's prefix, and each method
// that adds a block appends it to the model.
type Layer struct {
	graph.Loader
	model *Model
}

// Add adds a block whose output replaces the stream of tokens.
func (l Layer) Add(b graph.Block) {
	m, summary := l.model, l.TakeSummary()
	m.blocks = append(m.blocks, b)
	m.summaries = append(m.summaries, summary)
	if summary.NeedsEveryToken {
		m.firstTokenwise = len(m.blocks)
	}
}

// PreNorm adds h + b(norm(h)), given the name of the norm.
func (l Layer) PreNorm(norm string, b graph.Block) { l.Add(residual{Chain(l.Norm(norm), b)}) }

// PostNorm adds h + norm(b(h)).
func (l Layer) PostNorm(b graph.Block, norm string) { l.Add(residual{Chain(b, l.Norm(norm))}) }

// Norm loads one of the model's norms of a whole token.
func (l Layer) Norm(name string) graph.Block {
	return l.model.Norms.Load(l.Loader, name, 1, l.model.Hidden)
}

// Scale returns a block that multiplies each token by a constant, where 0 stands for 1.
func (l Layer) Scale(factor float64) graph.Block {
	return scale{l.Multiplier(graph.Span{Cols: l.model.Hidden, Factor: factor})}
}

// A residual adds to the stream in place, so it is never a part of another block.
type residual struct{ branch graph.Block }

func (r residual) Forward(p *graph.Pass, h graph.Value) graph.Value {
	return p.Add(h.LastUse(), r.branch.Forward(p, h))
}

type scale struct{ factors *graph.Vector }

func (s scale) Forward(p *graph.Pass, x graph.Value) graph.Value { return p.Scale(s.factors, x) }

// Identity is the block whose output is its input.
var Identity = Chain()

// Chain returns a block that takes the tokens through some blocks in turn.
func Chain(blocks ...graph.Block) graph.Block { return chain(blocks) }

type chain []graph.Block

func (c chain) Forward(p *graph.Pass, x graph.Value) graph.Value {
	for _, b := range c {
		x = b.Forward(p, x)
	}
	return x
}

// Sum returns a block that gives the tokens to two blocks, and adds their outputs.
func Sum(a, b graph.Block) graph.Block { return sum{a, b} }

type sum struct{ a, b graph.Block }

func (s sum) Forward(p *graph.Pass, x graph.Value) graph.Value {
	return p.Add(s.a.Forward(p, x), s.b.Forward(p, x))
}
