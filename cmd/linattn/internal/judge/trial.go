package judge

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/verify"
)

// A trial holds some results against one replay.
type trial struct {
	*dump.Problem
	variation
	watch    Watcher
	verdicts []*Verdict
	// prune, if not nil, is called after each piece and may drop verdicts.
	prune func()

	// terms has, for each row of dg, the squared size of q·dq and k·dk. Most kernels
	// find dg from their difference.
	terms []float64
	// gammaTerms has each head's squared norm of dg, which Gamma's gradient sums.
	gammaTerms []float64
}

func (c *Case) newTrial(p *dump.Problem, v variation, results []string, watch Watcher) *trial {
	t := &trial{Problem: p, variation: v, watch: watch}
	for _, name := range results {
		t.verdicts = append(t.verdicts, newVerdict(p, name, p.Tensors[name], c.tolerance(p, name)))
	}
	return t
}

// verdict returns nil if the result is not in the trial.
func (t *trial) verdict(name string) *Verdict {
	if i := slices.IndexFunc(t.verdicts, func(v *Verdict) bool { return v.name == name }); i >= 0 {
		return t.verdicts[i]
	}
	return nil
}

func (t *trial) wrong() []*Verdict {
	return slices.DeleteFunc(slices.Clone(t.verdicts), (*Verdict).Right)
}

// run reaches the verdicts.
func (t *trial) run() error {
	if err := t.tally(); err != nil {
		return err
	}
	if dg := t.verdict(verify.DG); dg != nil {
		t.allowForGateGradient(dg)
	}
	if dgamma := t.verdict(verify.DGamma); dgamma != nil {
		t.allowForGammaGradient(dgamma)
	}
	for _, v := range t.verdicts {
		v.summarise(t.Layout)
	}
	return t.allowForChance()
}

// tally fills in the verdicts' tables.
func (t *trial) tally() error {
	if slices.ContainsFunc(t.verdicts, func(v *Verdict) bool { return isGateGradient(v.name) }) {
		t.terms, t.gammaTerms = make([]float64, t.B*t.T*t.H), make([]float64, t.H)
	}
	return t.replay(t.variation, func(p *piece) {
		for _, v := range t.verdicts {
			if want := p.want[v.name]; want != nil {
				got := p.part(v.name, v.Values).Data()
				for offset, run := range p.runs(v) {
					measure.Add(v.table, offset, got[run.lo:run.hi], want.Data()[run.lo:run.hi])
				}
			}
		}
		if t.terms != nil && p.want[verify.DG] != nil {
			t.addTerms(p)
		}
		if t.prune != nil {
			t.prune()
		}
	})
}

func (t *trial) replay(v variation, visit func(*piece)) error {
	needs := func(gradients bool) bool {
		return slices.ContainsFunc(t.verdicts, func(v *Verdict) bool { return verify.IsGradient(v.name) == gradients })
	}
	return (&replay{Problem: t.Problem, variation: v, watch: t.watch, needs: needs, visit: visit}).run()
}

func isGateGradient(name string) bool { return name == verify.DG || name == verify.DGamma }

func (t *trial) addTerms(p *piece) {
	q, k := p.load("q"), p.load("k")
	for token := range p.Len {
		for h := range p.heads.hi - p.heads.lo {
			query, key := t.QueryHead(h*t.Readers()), t.KeyHead(h)
			products := square(q, token, query)*square(p.want[verify.DQ], token, query) + square(k, token, key)*square(p.want[verify.DK], token, key)
			t.terms[(p.Batch*t.T+p.Start+token)*t.H+p.heads.lo+h] = products / float64(t.K)
			t.gammaTerms[p.heads.lo+h] += square(p.want[verify.DG], token, h)
		}
	}
}

func square(x *wide, token, head int) float64 {
	return floats.Dot(row(x, token, head), row(x, token, head))
}

// allowForGateGradient allows for dg being a running sum in most kernels: the
// rounding of the large rows reaches the small ones.
func (t *trial) allowForGateGradient(dg *Verdict) {
	for h := range t.H {
		mean := dg.table.Head(h).Norm / float64(dg.table.Columns)
		for column := range dg.table.Columns {
			dg.table.Row(h, column).Floor = mean
			dg.excuseResidue(dg.table.Row(h, column), t.terms[column*t.H+h])
		}
	}
}

func (t *trial) allowForGammaGradient(dgamma *Verdict) {
	terms := make([]float64, t.H)
	for i, term := range t.terms {
		terms[i%t.H] += term
	}
	for h := range t.H {
		dgamma.table.Rows[h].Floor = t.gammaTerms[h]
		dgamma.excuseResidue(&dgamma.table.Rows[h], terms[h])
	}
}

// excuseResidue passes a gradient that is 0 but for the rounding of its terms, as
// that of a gate is when there is no state yet for it to decay.
func (v *Verdict) excuseResidue(row *measure.Sums, terms float64) {
	if row.Norm == 0 && measure.Finite(terms) && math.Sqrt(row.Error) <= v.RowTolerance()*math.Sqrt(terms) {
		row.Error = 0
	}
}
