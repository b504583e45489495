package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/verify"
)

// evidence is what is known about a file that has wrong results.
type evidence struct {
	*Case
	first *trial
	p     *dump.Problem

	overflowCause *string // once it has been looked for
}

// explain says where each wrong result is wrong, and why if it can.
func (c *Case) explain(first *trial) {
	e, wrong := &evidence{Case: c, first: first, p: first.Problem}, first.wrong()
	for _, v := range wrong {
		v.Map = newMap(v)
		v.Where = e.where(v)
	}
	confirmed := false
	for _, h := range slices.Concat(e.factors(), c.layouts(), e.readings(), e.gateForms(), e.slips(), e.diagonals(), e.tails()) {
		if !slices.ContainsFunc(wrong, unexplained) {
			return
		}
		for _, name := range c.test(h, first) {
			if v := first.verdict(name); unexplained(v) {
				v.Cause, confirmed = h.cause, true
			}
		}
	}
	if !confirmed {
		confirmed = e.blameTF32()
	}
	for _, v := range slices.DeleteFunc(wrong, func(v *Verdict) bool { return v.Cause != "" }) {
		// A confirmed fault may well leave a pattern in other results, but never a NaN.
		if v.Cause = e.overflow(v); !confirmed {
			v.Cause = cmp.Or(v.Cause, e.paddedTail(v), e.partialChunk(v), neverWritten(v), e.cancellation(v), e.sequenceBoundary(v), e.chunkBoundary(v))
		}
	}
}

func unexplained(v *Verdict) bool { return !v.Right() && v.Cause == "" }

// A hypothesis is a cause that can be recomputed.
type hypothesis struct {
	cause   string
	options dump.Options
	variation
	claims claims
	slack  float64 // the error that recomputing adds
}

// A claims function sorts a file's results into sets that stand or fall together.
type claims func(results []string) [][]string

// everything is the claim of any advice that is a flag.
func everything(results []string) [][]string { return [][]string{results} }

// allButGateGradients leaves out what depends on which form of the gates the kernel
// took its gradient at.
func allButGateGradients(results []string) [][]string {
	return everything(slices.DeleteFunc(results, isGateGradient))
}

// eachPass is for a slip that may be in only one of the kernel's two passes. It leaves
// out the initial state's gradient, which a kernel that ignores the state need not write.
func eachPass(results []string) [][]string {
	var passes [2][]string
	for _, name := range results {
		if !verify.IsGradient(name) {
			passes[0] = append(passes[0], name)
		} else if name != verify.DState {
			passes[1] = append(passes[1], name)
		}
	}
	return passes[:]
}

func only(name string) claims {
	return func(results []string) [][]string {
		return everything(slices.DeleteFunc(results, func(r string) bool { return r != name }))
	}
}

// test recomputes under a hypothesis, and returns the results that it accounts for.
// first has the verdicts without it, or is nil if the file could not be used.
func (c *Case) test(h hypothesis, first *trial) []string {
	p, results, err := c.read(h.options)
	if err != nil {
		return nil
	}
	if p.ValueFirst != c.ValueFirst && !slices.ContainsFunc(slices.Collect(maps.Keys(p.Tensors)), verify.IsState) {
		return nil // there is no state for the flag to change
	}
	sets := slices.DeleteFunc(h.claims(results), func(set []string) bool { return first != nil && !first.couldMend(set) })
	t := c.newTrial(p, h.variation, slices.Concat(sets...), relabel(c.Watch, "causes"))
	drop := func(fails func(*Verdict) bool) {
		sets = slices.DeleteFunc(sets, func(set []string) bool {
			return slices.ContainsFunc(set, func(name string) bool { return fails(t.verdict(name)) })
		})
		t.verdicts = slices.DeleteFunc(t.verdicts, func(v *Verdict) bool { return !slices.Contains(slices.Concat(sets...), v.name) })
	}
	for _, v := range t.verdicts {
		v.Tolerance += h.slack
	}
	// Stopping at the first piece that is clearly off is what makes the search cheap.
	// The gates' gradients cannot be judged before their allowances are known.
	t.prune = func() {
		drop(func(v *Verdict) bool {
			return !isGateGradient(v.name) && v.table.Total.Error > 0 && v.table.Total.Relative() > 2*v.Tolerance
		})
	}
	if len(t.verdicts) == 0 || t.run() != nil {
		return nil
	}
	drop(func(v *Verdict) bool { return !v.Right() })
	// A result on the edge of its tolerance can cross it for any reason.
	return slices.Concat(slices.DeleteFunc(sets, func(set []string) bool {
		return first != nil && !slices.ContainsFunc(set, func(name string) bool {
			before := first.verdict(name)
			return !before.Right() && t.verdict(name).error() < before.error()/2
		})
	})...)
}

// couldMend reports whether some results need a cause, and a recomputation could match them.
func (t *trial) couldMend(results []string) (needed bool) {
	for _, name := range results {
		v := t.verdict(name)
		if v == nil || v.GotNonFinite > 0 {
			return false
		}
		needed = needed || unexplained(v)
	}
	return needed
}
