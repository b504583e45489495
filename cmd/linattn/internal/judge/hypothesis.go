package judge

import (
	"slices"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/rule"
)

// A hypothesis is a cause that can be recomputed.
type hypothesis struct {
	cause  string
	claims []claim

	// reread, if not nil, changes how the file is read.
	reread func(*dump.Options)

	// variation changes what is computed from it.
	variation

	// retolerate, if not nil, returns the tolerance of its trial, given the usual one.
	retolerate func(usual float64) float64
}

// A claim picks out results that a hypothesis accounts for. They stand or fall together.
type claim func(dump.Tensor) bool

func isGradient(result dump.Tensor) bool { return result.IsGradient }
func isOutput(result dump.Tensor) bool   { return !result.IsGradient }

// everythingBut claims all results but the gradients at some inputs. Any advice that is a flag
// claims everything. A hypothesis that changes an input leaves out the gradient at it, since the
// kernel may have taken that at either form of the input.
func everythingBut(inputs ...rule.ID) []claim {
	return []claim{func(result dump.Tensor) bool { return !slices.Contains(inputs, result.ID) }}
}

// eachPassBut is like everythingBut, for a slip that may be in only one of the kernel's two passes.
func eachPassBut(inputs ...rule.ID) []claim {
	backward := func(result dump.Tensor) bool { return result.IsGradient && !slices.Contains(inputs, result.ID) }
	return []claim{isOutput, backward}
}

// only claims the results in one role.
func only(role dump.Role) []claim {
	return []claim{func(result dump.Tensor) bool { return result.Role == role }}
}

// onlyNamed claims one result.
func onlyNamed(name string) []claim {
	return []claim{func(result dump.Tensor) bool { return result.Name == name }}
}

// test recomputes under a hypothesis, and returns the names of the results that it accounts for.
// before has the verdicts without the hypothesis, or is nil if the file could not be used.
func (c *Case) test(h hypothesis, before verdicts) []string {
	p, ok := c.reading(h)
	if !ok {
		return nil
	}
	t := &trial{Problem: p, variation: h.variation, watch: c.Watch.renamed("causes")}
	var standing []verdicts // those of each claim that has not fallen
	for _, claim := range h.claims {
		results := filter(p.Results(), claim)
		if before != nil && !before.couldBeMended(results) {
			continue
		}
		first := len(t.verdicts)
		for _, result := range results {
			t.add(result, h.tolerance(c.tolerance(p, result)))
		}
		standing = append(standing, t.verdicts[first:])
	}

	// Dropping a claim at the first piece where it is clearly off is what makes the search cheap.
	t.afterPiece = func() {
		standing = filter(standing, func(vs verdicts) bool { return !slices.ContainsFunc(vs, clearlyOff) })
		t.verdicts = slices.Concat(standing...)
	}
	if len(t.verdicts) == 0 || t.run() != nil {
		return nil
	}

	var names []string
	for _, after := range standing {
		if len(after.wrong()) == 0 && (before == nil || after.improveOn(before)) {
			for _, v := range after {
				names = append(names, v.Name)
			}
		}
	}
	return names
}

// reading returns the file as a hypothesis would have it read, unless that makes no sense.
func (c *Case) reading(h hypothesis) (p *dump.Problem, ok bool) {
	opt := c.Options
	if h.reread != nil {
		h.reread(&opt)
	}
	p, err := c.read(opt)
	if err != nil {
		return nil, false
	}
	transposesNothing := opt.ValueFirst != c.ValueFirst && !slices.ContainsFunc(p.Tensors, dump.Tensor.IsState)
	return p, !transposesNothing
}

func (h hypothesis) tolerance(usual float64) float64 {
	if h.retolerate == nil {
		return usual
	}
	return h.retolerate(usual)
}

// clearlyOff reports whether the part of a result that has been tallied is too far off for the whole
// to be right. The gradients at β and the gates cannot be judged before their floors are known.
func clearlyOff(v *Verdict) bool {
	if v.ID == rule.Beta || isGate(v.ID) {
		return false
	}
	total := v.table.Total
	return total.Error > 0 && total.Relative() > 2*v.Tolerance
}

// couldBeMended reports whether one of some results needs a cause, and a recomputation could match
// them all. None can match a NaN or Inf.
func (vs verdicts) couldBeMended(results []dump.Tensor) bool {
	needed := false
	for _, result := range results {
		v := vs.named(result.Name)
		if v == nil {
			continue // only another rule has such a result
		}
		if v.GotNonFinite > 0 {
			return false
		}
		needed = needed || v.unexplained()
	}
	return needed
}

// improveOn reports whether the error of some result that was wrong has at least halved. A result on
// the edge of its tolerance can cross it for any reason, and one that should now be 0 is only held to
// the size of its terms.
func (vs verdicts) improveOn(before verdicts) bool {
	return slices.ContainsFunc(vs, func(after *Verdict) bool {
		earlier := before.named(after.Name)
		halved := earlier != nil && earlier.wrong() && after.error() < earlier.error()/2
		return halved && after.table.Total.Norm > 0
	})
}
