package block

import (
	"cmp"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A Routing says which experts a token goes to, and how much each of them counts.
type Routing struct {
	// Active is how many experts a token goes to: those with its highest scores.
	Active int

	// An expert's weight is its share in the softmax of the active experts' scores.
	// With SoftmaxOfAll it is its share in that of all the scores.
	SoftmaxOfAll bool
}

// Consult returns, for each token of x, the weighted sum of the outputs of its experts. The
// scores have a column for each expert. Each expert runs once, on all of its tokens.
func (p *Pass) Consult(experts []Block, r Routing, x, scores Value) Value {
	c := &p.experts
	c.choose(r, scores.Mat)
	c.group(len(experts), r.Active)
	outputs := p.newFor(x, r.Active*x.Mat.Cols)

	// The experts run side by side, and share out any workers that are left over.
	workers := work.Workers(p.options.Workers, math.MaxInt32)
	c.arguments = expertsArguments{
		experts: experts,
		active:  r.Active,
		x:       x,
		outputs: outputs.Mat,
		options: rule.Options{Kernels: p.options.Kernels, Workers: work.CeilDiv(workers, max(len(c.busy), 1))},
	}
	c.passes = work.Grown(c.passes, workers)
	c.runner.Run(c, len(c.busy), workers)
	c.arguments = expertsArguments{} // a pass that waits for reuse must not keep the weights alive

	// A token's outputs are added in the order of its own scores, whatever else is in the batch.
	return p.byRows(sumOfParts(p.options.Kernels), p.newFor(x, x.Mat.Cols), outputs, Value{})
}

// sumOfParts adds up the parts of x, each of which is as wide as dst.
type sumOfParts simd.Set

func (k sumOfParts) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	simd.Set(k).Copy(dst, x.Columns(0, dst.Cols))
	for col := dst.Cols; col < x.Cols; col += dst.Cols {
		simd.Set(k).Add(dst, dst, x.Columns(col, dst.Cols))
	}
}

// An expertsCall is one [Pass.Consult] in progress, and the memory that later ones reuse.
type expertsCall struct {
	arguments expertsArguments

	choices []choice // by token, and then from the highest score down
	shares  []share  // for each expert
	busy    []int    // the experts that have tokens, from the most down

	passes []Pass // for each worker
	runner work.Runner
}

type expertsArguments struct {
	experts []Block
	active  int
	x       Value
	outputs simd.Mat // a row for each token, with the weighted outputs of its choices side by side
	options rule.Options
}

// A choice sends a token to an expert.
type choice struct {
	expert int
	weight float32 // the score, until all of the token's choices are made
}

// A share is the work of one expert.
type share struct{ tokens, choices []int }

// choose makes the choices of every token.
func (c *expertsCall) choose(r Routing, scores simd.Mat) {
	c.choices = slices.Grow(c.choices[:0], scores.Rows*r.Active)[:scores.Rows*r.Active]
	for token := range scores.Rows {
		r.choose(c.choices[token*r.Active:][:r.Active], scores.Row(token))
	}
}

// choose fills in the choices of one token. Of equal scores, the earlier expert wins.
func (r Routing) choose(best []choice, scores []float32) {
	for expert, score := range scores {
		place := min(expert, len(best))
		for place > 0 && score > best[place-1].weight {
			place--
		}
		if place < len(best) {
			copy(best[place+1:], best[place:])
			best[place] = choice{expert: expert, weight: score}
		}
	}

	highest := best[0].weight
	exp := func(score float32) float64 { return math.Exp(float64(score - highest)) }
	var total float64
	if r.SoftmaxOfAll {
		for _, score := range scores {
			total += exp(score)
		}
	} else {
		for _, chosen := range best {
			total += exp(chosen.weight)
		}
	}
	for i := range best {
		best[i].weight = float32(exp(best[i].weight) / total)
	}
}

// group sorts the choices into the experts' shares.
func (c *expertsCall) group(experts, active int) {
	c.shares = work.Grown(c.shares, experts)
	for _, expert := range c.busy {
		s := &c.shares[expert]
		s.tokens, s.choices = s.tokens[:0], s.choices[:0]
	}
	c.busy = c.busy[:0]
	for i, chosen := range c.choices {
		s := &c.shares[chosen.expert]
		if len(s.tokens) == 0 {
			c.busy = append(c.busy, chosen.expert)
		}
		s.tokens = append(s.tokens, i/active)
		s.choices = append(s.choices, i)
	}
	// The longest tasks go first, so that the workers finish at about the same time.
	slices.SortFunc(c.busy, func(a, b int) int {
		return cmp.Compare(len(c.shares[b].tokens), len(c.shares[a].tokens))
	})
}

// Do runs one busy expert.
func (c *expertsCall) Do(worker, task int) {
	args, expert := &c.arguments, c.busy[task]
	share := &c.shares[expert]
	p := &c.passes[worker]
	p.options = args.options
	defer p.release(p.mark())

	y := args.experts[expert].Forward(p, p.Select(args.x, share.tokens), nil)
	for row, i := range share.choices {
		token, rank := i/args.active, i%args.active
		output := args.outputs.Split(token, y.Mat.Cols).RowRange(rank, 1)
		args.options.Kernels.Scale(output, y.Mat.RowRange(row, 1), c.choices[i].weight)
	}
}
