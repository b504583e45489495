package graph_test

import (
	"fmt"
	"testing"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/test/blockcheck"
)

const width = blockcheck.Width

// An operation takes as many columns as it likes from its inputs.
type operation func(p *graph.Pass, in *graph.Splitter) graph.Value

// between returns a block that projects its tokens to the inputs of an operation, and its result back.
func between(inputs, outputs int, load func(l graph.Loader) operation) blockcheck.Load {
	return func(l graph.Loader) graph.Block {
		in, op := l.Projection(graph.Dense("in", inputs, width)), load(l)
		out := l.Projection(graph.Dense("out", width, outputs))
		return blockcheck.Func(func(p *graph.Pass, x graph.Value) graph.Value {
			projected := p.Project(in, x).Split()
			return p.Project(out, op(p, &projected))
		})
	}
}

func weightless(inputs, outputs int, op operation) blockcheck.Load {
	return between(inputs, outputs, func(graph.Loader) operation { return op })
}

func runAll(t *testing.T, cases map[string]blockcheck.Load) {
	for name, load := range cases {
		t.Run(name, func(t *testing.T) { blockcheck.Run(t, nil, load) })
	}
}

func TestOperationsWithoutWeights(t *testing.T) {
	cases := map[string]blockcheck.Load{
		"Add": weightless(6, 3, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.Add(in.Next(3).LastUse(), in.Next(3))
		}),
		"Multiply": weightless(6, 3, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.Multiply(in.Next(3).LastUse(), in.Next(3))
		}),
		"ScaleByHead": weightless(8, 6, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.ScaleByHead(in.Next(6).LastUse(), in.Next(2))
		}),
		"Softmax": weightless(5, 5, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.Softmax(in.Next(5).LastUse())
		}),
		"Clamp": between(3, 3, func(l graph.Loader) operation {
			limits := l.Range(-0.5, 0.7)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Clamp(limits, in.Next(3)) }
		}),
		"Rotate": between(10, 10, func(l graph.Loader) operation {
			settings := neural.PlainRotary(4, 30)
			settings.Magnitude = 1.2
			rotary := l.Rotary(5, settings)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Rotate(rotary, in.Next(10).LastUse()) }
		}),
	}
	for f := neural.Identity; f <= neural.ReLUSquared; f++ {
		cases[fmt.Sprint("Apply and Gate ", f)] = weightless(6, 3, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return p.Gate(p.Apply(f, in.Next(3).LastUse()), f, in.Next(3))
		})
	}
	runAll(t, cases)
}

func TestOperationsWithWeights(t *testing.T) {
	parts := []graph.Part{graph.Whole("a", 2), graph.Interleaved("b", 2, 1, 2)}
	gates := func(load func(graph.Loader) *graph.Decay) blockcheck.Load {
		return between(4, 4, func(l graph.Loader) operation {
			decay := load(l)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Gates(decay, in.Next(4)) }
		})
	}
	scaled := func(load func(graph.Loader) *graph.Vector) blockcheck.Load {
		return between(4, 4, func(l graph.Loader) operation {
			vector := load(l)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Scale(vector, in.Next(4)) }
		})
	}
	runAll(t, map[string]blockcheck.Load{
		"Project": between(3, 8, func(l graph.Loader) operation {
			w := l.Projection(graph.Stack{Parts: parts, Cols: 3, Bias: true})
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Project(w, in.Next(3)) }
		}),
		"Convolve": between(8, 8, func(l graph.Loader) operation {
			conv := l.Conv(graph.Stack{Parts: parts, Cols: 4, Bias: true}, neural.SiLU)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.Convolve(conv, in.Next(8).LastUse()) }
		}),
		"GatedNorm": between(12, 6, func(l graph.Loader) operation {
			settings := neural.NormSettings{Channels: 6, Groups: 2, Epsilon: 0.1, Gate: neural.SiLUAfter, Offset: 1}
			norm := l.Norm("norm", 3, settings)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value { return p.GatedNorm(norm, in.Next(6), in.Next(6)) }
		}),
		"SoftplusDecay": gates(func(l graph.Loader) *graph.Decay { return l.SoftplusDecay(2, 4) }),
		"BoundedDecay":  gates(func(l graph.Loader) *graph.Decay { return l.BoundedDecay(2, 4, -3) }),
		"Vector":        scaled(func(l graph.Loader) *graph.Vector { return l.Vector("v", 4, 1, 1, 2) }),
		"Rates":         scaled(func(l graph.Loader) *graph.Vector { return l.Rates(4) }),
		"Multiplier":    scaled(func(l graph.Loader) *graph.Vector { return l.Multiplier(graph.Span{Cols: 4, Factor: 2}) }),
	})
}

func TestOperators(t *testing.T) {
	// Two heads have keys of 3 and values of 2.
	const keys, values = 6, 4
	recur := func(o graph.Operator, inputs int, rest func(*graph.Pass, *graph.Splitter, *graph.Operands)) blockcheck.Load {
		o.Heads, o.KeyWidth, o.ValueWidth = 2, 3, 2
		return between(3*keys+values+inputs, values, func(l graph.Loader) operation {
			rule, decay := l.Recurrence(o), l.SoftplusDecay(2, keys)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value {
				x := graph.Operands{Q: in.Next(keys), K: in.Next(keys), V: in.Next(values), G: p.Gates(decay, in.Next(keys))}
				rest(p, in, &x)
				return p.Recur(rule, x)
			}
		})
	}
	runAll(t, map[string]blockcheck.Load{
		"GLA": recur(graph.Operator{Rule: graph.GLA}, 0, func(*graph.Pass, *graph.Splitter, *graph.Operands) {}),
		"Delta": recur(graph.Operator{Rule: graph.Delta, NormEpsilon: 0.1}, 2,
			func(p *graph.Pass, in *graph.Splitter, x *graph.Operands) {
				x.Beta = p.Apply(neural.Sigmoid, in.Next(2))
			}),
		"DPLR": recur(graph.Operator{Rule: graph.DPLR}, 2*keys, func(p *graph.Pass, in *graph.Splitter, x *graph.Operands) {
			x.A, x.B = p.Softmax(in.Next(keys)), in.Next(keys)
		}),
		"Attend": between(3*keys+values, 2*values, func(l graph.Loader) operation {
			cache := l.Cache(2, 3, 2, 0.7)
			return func(p *graph.Pass, in *graph.Splitter) graph.Value {
				return p.Attend(cache, in.Next(2*keys), in.Next(keys), in.Next(values))
			}
		}),
	})
}

func TestSharesOfAGradientAreSummed(t *testing.T) {
	second := func(x graph.Value) graph.Value {
		halves := x.Split()
		halves.Next(2)
		return halves.Next(2)
	}
	runAll(t, map[string]blockcheck.Load{
		"a part, then the whole": weightless(4, 4, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			x := in.Next(4)
			scales := p.Apply(neural.SiLU, second(x))
			return p.ScaleByHead(p.Apply(neural.Sigmoid, x), scales)
		}),
		"the whole, then a part": weightless(4, 4, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			x := in.Next(4)
			whole := p.Apply(neural.Sigmoid, x)
			return p.ScaleByHead(whole, p.Apply(neural.SiLU, second(x)))
		}),
		"both in one operation": weightless(4, 4, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			x := in.Next(4)
			return p.ScaleByHead(x, second(x))
		}),
		"unused columns": weightless(6, 2, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			return second(p.Apply(neural.Sigmoid, in.Next(6)))
		}),
		"an unused result": weightless(2, 2, func(p *graph.Pass, in *graph.Splitter) graph.Value {
			x := in.Next(2)
			p.Apply(neural.SiLU, x)
			return p.Multiply(x, x)
		}),
	})
}

func TestAValueIsCarriedBetweenBlocks(t *testing.T) {
	sender := between(4, 4, func(l graph.Loader) operation {
		carry := l.Carry("first")
		return func(p *graph.Pass, in *graph.Splitter) graph.Value {
			x := in.Next(4)
			p.Carry(carry, x)
			return p.Apply(neural.SiLU, x.LastUse())
		}
	})
	receiver := func(prefix string) blockcheck.Load {
		load := between(4, 4, func(l graph.Loader) operation {
			carried := l.Carried("first")
			return func(p *graph.Pass, in *graph.Splitter) graph.Value {
				return p.Gate(p.Carried(carried).LastUse(), neural.Sigmoid, in.Next(4))
			}
		})
		return func(l graph.Loader) graph.Block { return load(l.Under(prefix)) }
	}
	blockcheck.Run(t, nil, sender, receiver("second."), receiver("third."))
}
