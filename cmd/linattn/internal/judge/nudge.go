package judge

import (
	"math/rand/v2"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// nudge is the relative size of the random change that a [nudger] makes in each input.
const nudge = 0x1p-8

// A nudger finds the size of the terms that each row of some results is the sum of. It recomputes
// the results with every input changed a little at random, and sees how far the rows move. A
// kernel's rounding moves them in much the same way.
type nudger struct {
	trial   *trial
	truth   keeper
	moved   map[string][]float64 // the squared move of each row of each result, summed over the samples
	samples int
}

// newNudger replays a trial, to keep the true values of some of its results.
func newNudger(t *trial, results verdicts) (*nudger, error) {
	n := &nudger{
		trial: &trial{Problem: t.Problem, variation: t.variation, watch: t.watch.renamed("rounding")},
		truth: keeper{verdicts: results, kept: map[string]*tensor.Tensor[float32]{}},
		moved: map[string][]float64{},
	}
	for _, v := range results {
		n.truth.kept[v.Name] = tensor.New[float32](v.Values.Shape()...)
		n.moved[v.Name] = make([]float64, len(v.table.Rows))
	}
	return n, n.trial.replay(t.variation, n.truth)
}

// sample recomputes the results so many more times, each with nudges of its own.
func (n *nudger) sample(count int) error {
	for range count {
		var moves verdicts
		for _, v := range n.truth.verdicts {
			truth := v.Tensor
			truth.Values = dump.ValuesOf(n.truth.kept[v.Name])
			moves = append(moves, newVerdict(n.trial.Problem, truth, 0))
		}
		if err := n.trial.replay(withNudges(n.trial.variation, n.samples), moves); err != nil {
			return err
		}
		for _, move := range moves {
			for i, row := range move.table.Rows {
				n.moved[move.Name][i] += row.Error
			}
		}
		n.samples++
	}
	return nil
}

// terms returns the squared size of the terms of the ith row in a result's table. That is about the
// row's own squared norm, unless they cancel.
func (n *nudger) terms(v *Verdict, i int) float64 {
	const factors = 4 // a term is a product of up to so many inputs, and each was nudged
	return n.moved[v.Name][i] / float64(n.samples) / (factors * nudge * nudge)
}

// withNudges adds the nudges of one sample to a variation. They leave the gates and β alone, which
// kernels keep in float32.
func withNudges(base variation, sample int) variation {
	nudged := base
	nudged.edit = func(p *piece) {
		apply(base.edit, p)

		// The seed and the order of the draws give a piece the same nudges in both passes.
		pair := func(a, b int) uint64 { return uint64(a)<<32 | uint64(b) }
		r := rand.New(rand.NewPCG(pair(p.heads.lo, sample), pair(p.sequence, p.tokens.lo)))
		change := func(x float64) float64 { return x * (1 + nudge*r.NormFloat64()) }
		for id := range rule.Vectors {
			update(*p.in.Vector(id), change)
		}
		if p.isFirst() {
			update(p.in.State, change)
		}
		update(p.grad.O, change)
		if p.isLast() {
			update(p.grad.State, change)
		}
	}
	return nudged
}

// A keeper is a listener that keeps the true value of each verdict's result, by its name.
type keeper struct {
	verdicts
	kept map[string]*tensor.Tensor[float32]
}

func (k keeper) take(p *piece) {
	for _, v := range k.verdicts {
		truth := p.truth(v.Tensor)
		if truth == nil {
			continue
		}
		narrow := tensor.Convert[float32](truth).Data()
		for offset, run := range p.runs(v.Tensor) {
			copy(k.kept[v.Name].Data()[offset:], narrow[run.lo:run.hi])
		}
	}
}
