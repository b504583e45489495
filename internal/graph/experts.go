package graph

import (
	"context"
	"math"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
)

// A Mixture is many blocks, called experts, of which each token goes to a few.
type Mixture struct {
	routing Routing
	experts []Block
	params  []*Param // of all the experts
}

// Mixture returns the experts that a function loads. Each must treat its tokens alone, and keep their width.
func (l Loader) Mixture(routing Routing, load func() []Block) *Mixture {
	if routing.BalanceLoss != 0 && l.options.Trains() {
		l.summary.NeedsEveryToken = true
		l.inventory.HasRouterLoss = true
	}
	earlier := len(l.inventory.Params)

	// A short prompt gives each expert too few tokens to balance its weights against, if any.
	calibrates := l.options.Calibrates
	l.options.Calibrates = false
	experts := load()
	l.options.Calibrates = calibrates
	return &Mixture{routing: routing, experts: experts, params: l.inventory.Params[earlier:]}
}

// Consult returns, for each token of x, the weighted sum of the outputs of its experts. The affinities and
// the ranks each have a column for every expert. The ranks only choose, so they get no gradient.
func (p *Pass) Consult(m *Mixture, x, affinities, ranks Value) Value {
	p.router.route(&m.routing, affinities.Mat, ranks.Mat)
	y := p.newFor(x, x.Mat.Cols)
	p.runExperts(&forwardConsultations, (*consultation).forward, consultation{Mixture: m, x: x.Mat}, y)
	if p.tape == nil {
		return y
	}

	p.tape.routerLoss.add(&m.routing, p.router.choices, affinities.Mat)
	return p.record(y, []Value{x, affinities}, m.params, func(dy Value, d []Value) {
		p.router.route(&m.routing, affinities.Mat, ranks.Mat)
		c := consultation{Mixture: m, x: x.Mat, dy: dy.Mat, dWeights: make([]float32, len(p.router.choices))}
		p.runExperts(&backwardConsultations, (*consultation).backward, c, d[0])

		dAffinities, active := d[1].Mat, m.routing.Active
		for token := range dAffinities.Rows {
			clear(dAffinities.Row(token))
			copy(dAffinities.Row(token), p.tape.routerLoss.slopes)
			dWeights, choices := c.dWeights[token*active:][:active], p.router.choices[token*active:][:active]
			m.routing.addGradient(dAffinities.Row(token), dWeights, choices, affinities.Mat.Row(token))
		}
	})
}

// A consultation is one forward or backward pass of a mixture. Each busy expert is a task, which runs on
// all of its tokens at once, in a pass of the worker's own.
type consultation struct {
	*Mixture
	*router
	options rule.Options
	x       simd.Mat

	// shares has a row for each token, with what each of its choices adds to the result side by side.
	shares simd.Mat

	dy       simd.Mat  // The backward pass reads this.
	dWeights []float32 // It sets one of these for each choice.
}

var forwardConsultations, backwardConsultations work.Pool[consultation, Pass]

// runExperts runs the tasks, and sets dst to the sum of each token's shares unless it is the zero Value.
func (p *Pass) runExperts(
	tasks *work.Pool[consultation, Pass], do func(*consultation, *Pass, int), c consultation, dst Value,
) {
	used := p.used
	shares := p.newValue(c.x.Rows, c.routing.Active*c.x.Cols)
	c.shares, c.router = shares.Mat, &p.router

	// The experts run side by side, and share out any workers that are left over.
	workers := work.Workers(p.options.Workers, math.MaxInt32)
	c.options = rule.Options{Kernels: p.options.Kernels, Workers: work.CeilDiv(workers, max(len(c.busy), 1))}
	tasks.Run(do, c, len(c.busy), workers)

	// A token's shares are added in the order of its own ranks, whatever else is in the batch.
	if set := p.options.Kernels; dst.Mat.Cols > 0 {
		rowwise.Run(set, sumOfShares(set), dst.view(), shares.view(), simd.View{}, p.options.Workers)
	}
	p.used = used
}

type sumOfShares simd.Set

func (k sumOfShares) Rows(dst, shares, _ simd.Mat, _ *simd.Buffer) {
	simd.Set(k).Copy(dst, shares.Columns(0, dst.Cols))
	for col := dst.Cols; col < shares.Cols; col += dst.Cols {
		simd.Set(k).Add(dst, dst, shares.Columns(col, dst.Cols))
	}
}

// tokensOf starts a worker's pass, and returns the rows of x that go to an expert.
func (c *consultation) tokensOf(p *Pass, expert int) Value {
	p.ctx, p.options = context.Background(), c.options
	p.used = 0
	x := p.newValue(len(c.chosen[expert]), c.x.Cols)
	for row, i := range c.chosen[expert] {
		copy(x.Mat.Row(row), c.x.Row(i/c.routing.Active))
	}
	return x
}

// share returns the row that a choice adds to its token's result.
func (c *consultation) share(choice int) simd.Mat {
	token, rank := choice/c.routing.Active, choice%c.routing.Active
	return c.shares.Split(token, c.x.Cols).RowRange(rank, 1)
}

func (c *consultation) forward(p *Pass, task int) {
	expert := c.busy[task]
	y := c.experts[expert].Forward(p, c.tokensOf(p, expert))
	for row, i := range c.chosen[expert] {
		c.options.Kernels.Scale(c.share(i), y.Mat.RowRange(row, 1), c.choices[i].weight)
	}
}

// backward runs an expert again, this time on a tape, so that no expert's values are kept in between.
func (c *consultation) backward(p *Pass, task int) {
	expert, set := c.busy[task], c.options.Kernels
	p.clearTape()
	x := c.tokensOf(p, expert)
	x.gradient = newGradient(x)
	y := c.experts[expert].Forward(p, x)

	dy, _ := p.claim(y)
	for row, i := range c.chosen[expert] {
		dSum := c.dy.RowRange(i/c.routing.Active, 1)
		set.AddDots(simd.ColumnOf(c.dWeights[i:i+1]), dSum, y.Mat.RowRange(row, 1))
		set.Scale(dy.Mat.RowRange(row, 1), dSum, c.choices[i].weight)
	}
	p.rewind(0)

	for row, i := range c.chosen[expert] {
		set.Copy(c.share(i), x.gradient.mat.RowRange(row, 1))
	}
	p.tape.giveBack(x.gradient.buffer, x.Mat.Cols)
}
