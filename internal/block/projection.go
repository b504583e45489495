package block

import "github.com/linattn/linattn/internal/graph"

// loadProjection loads a block that is only a projection.
func loadProjection(l graph.Loader, s graph.Stack) graph.Block { return projection{l.Projection(s)} }

type projection struct{ weight *graph.Projection }

func (b projection) Forward(p *graph.Pass, x graph.Value) graph.Value { return p.Project(b.weight, x) }
