package judge

import (
	"math/rand/v2"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

const (
	// fewRows is the most rows that are at all likely to cancel together.
	fewRows = 8
	// cheap is the most elements of state, over all tokens, at which a replay takes no
	// time that anyone would notice.
	cheap = 1 << 20
	// nudge is the relative change in each input that shows the size of a result's terms.
	nudge = 0x1p-8
)

// allowForChance gives a second opinion on wrong heads that rest on a few rows, as
// at T = 1 or with the loss on one token. Those can cancel by chance, and no kernel
// is then accurate relative to them. Nudging the inputs shows the size of the terms,
// which the rows are measured against instead where that is larger.
func (t *trial) allowForChance() error {
	wrong := t.wrong()
	doubted := slices.DeleteFunc(slices.Clone(wrong), func(v *Verdict) bool { return !v.mayBeChance() })
	wrongAnyway := len(doubted) < len(wrong)
	if len(doubted) == 0 || wrongAnyway && float64(t.B*t.T)*float64(t.H)*float64(t.K*t.V) > cheap {
		return nil
	}
	disturb := func(r *rand.Rand, x float64) float64 { return x * (1 + nudge*r.NormFloat64()) }
	return t.sensitivity(doubted, disturb, func(samples int, moved [][]float64) (more bool) {
		if samples < 2 {
			return true
		}
		for i, v := range doubted {
			for j, square := range moved[i] {
				// A term has up to four factors, and each was nudged.
				if terms := square / float64(samples) / (4 * nudge * nudge); measure.Finite(terms) {
					v.table.Rows[j].Floor = max(v.table.Rows[j].Floor, terms)
				}
			}
			v.summarise(t.Layout)
			// The samples can cancel too, so a near miss gets more of them.
			more = more || !v.Right() && v.error() < 8*v.Tolerance
		}
		return more && samples < 8
	})
}

// mayBeChance reports whether every wrong head is finite and rests on a few rows.
func (v *Verdict) mayBeChance() bool {
	for _, h := range v.wrongHeads() {
		var shares float64 // 1/n if n rows share the head equally
		norm := v.table.Head(h).Norm
		for column := range v.table.Columns {
			share := v.table.Row(h, column).Norm / norm
			shares += share * share
		}
		if !measure.Finite(v.Heads[h]) || !(shares*fewRows >= 1) {
			return false
		}
	}
	return true
}

// sensitivity disturbs every element of the inputs, but for the gates, for as many
// samples as more asks. more gets the squares of how far each row of each result
// has moved, summed over the samples.
func (t *trial) sensitivity(verdicts []*Verdict, disturb func(*rand.Rand, float64) float64, more func(samples int, moved [][]float64) bool) error {
	truth := &trial{Problem: t.Problem, watch: relabel(t.watch, "rounding"), verdicts: verdicts}
	kept, moved := make([]*tensor.Tensor[float32], len(verdicts)), make([][]float64, len(verdicts))
	for i, v := range verdicts {
		kept[i], moved[i] = tensor.New[float32](v.Values.Shape()...), make([]float64, len(v.table.Rows))
	}
	err := truth.replay(t.variation, func(p *piece) {
		for i, v := range verdicts {
			if want := p.want[v.name]; want != nil {
				narrow := tensor.Convert[float32](want).Data()
				for offset, run := range p.runs(v) {
					copy(kept[i].Data()[offset:], narrow[run.lo:run.hi])
				}
			}
		}
	})
	for sample := 0; err == nil && more(sample, moved); sample++ {
		disturbed := &trial{Problem: t.Problem, watch: truth.watch, variation: disturbance(t.variation, sample, disturb)}
		for i, v := range verdicts {
			disturbed.verdicts = append(disturbed.verdicts, newVerdict(t.Problem, v.name, dump.Tensor{Values: dump.ValuesOf(kept[i])}, 0))
		}
		err = disturbed.tally()
		for i, v := range disturbed.verdicts {
			for j, row := range v.table.Rows {
				moved[i][j] += row.Error
			}
		}
	}
	return err
}

func disturbance(base variation, sample int, disturb func(*rand.Rand, float64) float64) variation {
	return variation{amend: base.amend, mixesHeads: base.mixesHeads, edit: func(p *piece) {
		apply(base.edit, p)
		var tensors []*wide
		for id, input := range rule.Each(&p.in) {
			if id < rule.Beta || id == rule.State && p.before == 0 {
				tensors = append(tensors, *input)
			}
		}
		if tensors = append(tensors, p.grad.O); p.last {
			tensors = append(tensors, p.grad.State)
		}
		r := rand.New(rand.NewPCG(uint64(p.heads.lo)<<32|uint64(sample), uint64(p.sequence)<<32|uint64(p.before)))
		for _, x := range tensors {
			update(x, func(x float64) float64 { return disturb(r, x) })
		}
	}}
}

// update replaces each element of x, which may be nil, by a function of it.
func update(x *wide, f func(float64) float64) {
	if x == nil {
		return
	}
	data := x.Data()
	for i := range data {
		data[i] = f(data[i])
	}
}
