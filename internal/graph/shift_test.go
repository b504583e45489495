package graph_test

import (
	"testing"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

func TestShiftsAndBlends(t *testing.T) {
	runAll(t, map[string]blockcheck.Load{
		"Shift": between(3, 3, func(l graph.Loader) operation {
			shift := l.Shift(3)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Convolve(shift, in.Next(3)) }
		}),
		"Lerp": weightless(9, 3, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.Lerp(in.Next(3).LastUse(), in.Next(3), in.Next(3))
		}),
		"Tanh": weightless(3, 3, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.Apply(neural.Tanh, in.Next(3).LastUse())
		}),
		"Unstack and Zeros": between(3, 3, func(l graph.Loader) operation {
			rows, zeros := l.Unstack("both", []string{"a", "b"}, 3, 1, 3), l.Zeros(3)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value {
				x := p.Scale(rows[0], in.Next(3))
				return p.Lerp(x, p.Repeat(zeros, x), p.Repeat(rows[1], x))
			}
		}),
	})
}

func TestOperationsOnHeads(t *testing.T) {
	normed := func(load blockcheck.Load) blockcheck.Load {
		return between(6, 6, func(l graph.Loader) operation {
			norm := load(l)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return norm.Forward(p, in.Next(6).LastUse()) }
		})
	}
	layerNorm := func(groups int, bias bool) blockcheck.Load {
		settings := graph.LayerNormSettings{Channels: 6, Groups: groups, Epsilon: 0.1, Bias: bias}
		return normed(func(l graph.Loader) graph.Block { return l.LayerNorm("norm", settings) })
	}
	runAll(t, map[string]blockcheck.Load{
		"DotByHead": weightless(12, 2, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.DotByHead(2, in.Next(6), in.Next(6))
		}),
		"L2Norm":       normed(func(l graph.Loader) graph.Block { return l.L2Norm(2, 3, 0.1) }),
		"LayerNorm":    layerNorm(1, false),
		"a group norm": layerNorm(2, true),
	})
}
