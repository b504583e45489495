package block

import (
	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
)

// loadValues returns the part of the mixer that makes its values.
func (s TimeMix) loadValues(l graph.Loader) graph.Block {
	const carry = "values"
	in := graph.Dense("v_proj", s.values(), s.Hidden)
	if s.Values == FirstValues {
		return firstValues{in: l.Projection(in), carry: l.Carry(carry)}
	}

	// The values and their gate have the same input, so one product serves both.
	down, up := lowRankStacks("v_lora", s.values(), s.Ranks.Value, s.Hidden)
	in.Parts = append(in.Parts, down.Parts...)
	later := &laterValues{TimeMix: s, in: l.Projection(in), up: l.Projection(up.WithBias(true))}
	if s.Values == TowardZeros {
		zeros := l.Zeros(s.values())
		later.first = func(p *graph.Pass, v graph.Value) graph.Value { return p.Repeat(zeros, v) }
	} else {
		carried := l.Carried(carry)
		later.first = func(p *graph.Pass, _ graph.Value) graph.Value { return p.Carried(carried) }
	}
	return later
}

type firstValues struct {
	in    *graph.Projection
	carry graph.Carry
}

func (f firstValues) Forward(p *graph.Pass, x graph.Value) graph.Value {
	v := p.Project(f.in, x)
	p.Carry(f.carry, v)
	return v
}

type laterValues struct {
	TimeMix
	in, up *graph.Projection
	first  func(p *graph.Pass, v graph.Value) graph.Value // returns what v moves toward
}

func (b *laterValues) Forward(p *graph.Pass, x graph.Value) graph.Value {
	projected := p.Project(b.in, x).Split()
	v := projected.Next(b.values())
	share := p.Apply(neural.Sigmoid, p.Project(b.up, projected.Next(b.Ranks.Value)).LastUse())
	return p.Lerp(v.LastUse(), b.first(p, v), share)
}
