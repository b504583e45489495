package judge

import (
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
)

// A trial holds some of a file's results against one replay.
type trial struct {
	*dump.Problem
	variation
	verdicts
	watch Watcher

	// afterPiece, if not nil, may drop verdicts that are no longer of interest.
	afterPiece func()

	gateTerms *gateTerms // nil unless there is a verdict on the gradient at a gate
}

// add puts a result on trial.
func (t *trial) add(result dump.Tensor, tolerance float64) {
	t.verdicts = append(t.verdicts, newVerdict(t.Problem, result, tolerance))
	if isGate(result.ID) && t.gateTerms == nil {
		t.gateTerms = newGateTerms(t.Problem)
	}
}

// run reaches the verdicts.
func (t *trial) run() error {
	if err := t.replay(t.variation, t); err != nil {
		return err
	}
	for _, v := range t.verdicts {
		t.setFloors(v)
		v.summarise(t.Layout)
	}
	return t.seekSecondOpinion()
}

func (t *trial) replay(v variation, l listener) error {
	r := &replay{Problem: t.Problem, variation: v, watch: t.watch, listener: l}
	return r.run()
}

func (t *trial) take(p *piece) {
	t.verdicts.take(p)
	if t.gateTerms != nil {
		t.gateTerms.add(p)
	}
	if t.afterPiece != nil {
		t.afterPiece()
	}
}

func (t *trial) report() *Report { return &Report{Problem: t.Problem, Verdicts: t.verdicts} }

// verdicts is a listener that fills in the table of each verdict.
type verdicts []*Verdict

func (vs verdicts) wantsOutputs() bool {
	return slices.ContainsFunc(vs, func(v *Verdict) bool { return !v.IsGradient })
}

func (vs verdicts) wantsGradients() bool {
	return slices.ContainsFunc(vs, func(v *Verdict) bool { return v.IsGradient })
}

func (vs verdicts) take(p *piece) {
	for _, v := range vs {
		want := p.truth(v.Tensor)
		if want == nil {
			continue
		}
		got := p.got(v.Tensor)
		for offset, run := range p.runs(v.Tensor) {
			measure.Add(v.table, offset, got.Data()[run.lo:run.hi], want.Data()[run.lo:run.hi])
		}
	}
}

func (vs verdicts) wrong() verdicts { return filter(vs, (*Verdict).wrong) }

// on returns the verdict on the first result in a role, or nil if there is none.
func (vs verdicts) on(role dump.Role) *Verdict {
	return vs.find(func(v *Verdict) bool { return v.Role == role })
}

// named returns the verdict on the result that has a name in the file, or nil if there is none.
func (vs verdicts) named(name string) *Verdict {
	return vs.find(func(v *Verdict) bool { return v.Name == name })
}

func (vs verdicts) find(test func(*Verdict) bool) *Verdict {
	if i := slices.IndexFunc(vs, test); i >= 0 {
		return vs[i]
	}
	return nil
}
