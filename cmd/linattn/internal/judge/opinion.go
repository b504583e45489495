package judge

// A result whose terms cancel has more than its share of a kernel's rounding. This file gives a
// second opinion on wrong results where that may be all that is wrong: it measures each row against
// the size of its terms, if that is larger than the row.

import (
	"slices"

	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/rule"
)

const (
	// fewRows is the most rows that are at all likely to cancel together by chance.
	fewRows = 8

	// nearMiss is the most tolerances by which rounding alone can put a result off.
	nearMiss = 8

	// narrowTolerance is the least tolerance that is meant for a kernel which rounds to 16 bits or to
	// TF32. A float32 kernel has room enough for any cancelling that does not come by chance.
	narrowTolerance = 1e-3

	// betaRowAllowance is how many times the usual room a row of the gradient at β gets, if its head
	// is right as a whole. Such a row is one number, in which a chunked kernel's own terms cancel.
	betaRowAllowance = 2

	// cheapReplay is the most elements of state, over all tokens, for which a replay takes no time
	// that anyone would notice.
	cheapReplay = 1 << 20

	// The size of the terms is itself uncertain, so a near miss gets more samples, up to the most.
	samplesAtATime = 2
	mostSamples    = 8
)

// seekSecondOpinion raises the floors of the wrong results that may have cancelled.
func (t *trial) seekSecondOpinion() error {
	wrong := t.wrong()
	doubted := filter(wrong, (*Verdict).mayHaveCancelled)
	wrongAnyway := len(doubted) < len(wrong)
	costly := float64(t.B*t.T)*float64(t.H)*float64(t.K*t.V) > cheapReplay
	if wrongAnyway && costly {
		// Near misses are then likely to be a part of the fault. Gamma's gradient always has few rows.
		doubted = filter(doubted, func(v *Verdict) bool { return v.restsOnFewRows() && v.ID != rule.Gamma })
	}
	if len(doubted) == 0 {
		return nil
	}

	n, err := newNudger(t, doubted)
	if err != nil {
		return err
	}
	for n.samples < mostSamples {
		if err := n.sample(samplesAtATime); err != nil {
			return err
		}
		for _, v := range doubted {
			v.raiseFloors(n, 1)
			v.summarise(t.Layout)
			if v.ID == rule.Beta && v.wrong() && v.Max() <= v.Tolerance {
				v.raiseFloors(n, betaRowAllowance)
				v.summarise(t.Layout)
			}
		}
		if !slices.ContainsFunc(doubted, (*Verdict).missesNarrowly) {
			break
		}
	}
	return nil
}

// mayHaveCancelled reports whether a wrong result deserves a second opinion. A few rows can cancel by
// chance, as at T = 1 or with the loss on one token. Whole heads of the delta rule cancel when its
// keys are correlated or β is near 2, by enough to matter to a narrow kernel.
func (v *Verdict) mayHaveCancelled() bool {
	return v.restsOnFewRows() || v.Tolerance >= narrowTolerance && v.missesNarrowly()
}

func (v *Verdict) missesNarrowly() bool { return v.wrong() && v.error() < nearMiss*v.Tolerance }

// restsOnFewRows reports whether every wrong head is finite, and has most of its norm in a few rows.
func (v *Verdict) restsOnFewRows() bool {
	return every(v.wrongHeads(), func(head int) bool {
		var concentration float64 // is 1/n if n rows share the head equally
		norm := v.table.Head(head).Norm
		for position := range v.table.Positions {
			share := v.table.Row(head, position).Norm / norm
			concentration += share * share
		}
		return measure.Finite(v.Heads[head]) && concentration >= 1.0/fewRows
	})
}

// raiseFloors measures each row against some multiple of the size of its terms at least.
func (v *Verdict) raiseFloors(n *nudger, multiple float64) {
	for i := range v.table.Rows {
		if terms := n.terms(v, i); measure.Finite(terms) {
			v.table.Rows[i].Floor = max(v.table.Rows[i].Floor, multiple*multiple*terms)
		}
	}
}
