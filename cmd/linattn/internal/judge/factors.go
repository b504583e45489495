package judge

// The hypotheses in this file are about the scale, and other constant factors.

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/rule"
)

// otherScale proposes the scale that would account for the first result that is a multiple
// of the truth. The final state does not depend on the scale.
func (e *evidence) otherScale() []hypothesis {
	for _, v := range e.first.wrong() {
		if v.ID == rule.FinalState || !v.isMultipleOfTruth() {
			continue
		}
		scale := shortest(v.factor()*e.p.Scale, v.Tolerance)
		cause := fmt.Sprintf("a constant factor of %.6g, as from a wrong scale: try -scale %v",
			scale/e.p.Scale, scale)
		h := flagAdvice(cause, func(opt *dump.Options) { opt.Scale = scale })
		if v.Tolerance < narrowTolerance {
			// Any faint fault that leans one way is near some multiple, so a true one must leave far less.
			h.retolerate = func(usual float64) float64 { return min(usual, math.Abs(v.factor()-1)/10) }
		}
		return []hypothesis{h}
	}
	return nil
}

// commonScales proposes the scales that kernels are often given by mistake. Inside a softmax a scale
// is not a factor on the output, and so otherScale cannot find it.
func (e *evidence) commonScales() []hypothesis {
	keys, values := float64(e.p.K), float64(e.p.V)
	scales := []float64{1, 1 / keys, 1 / math.Sqrt(keys), 1 / math.Sqrt(values)}
	var all []hypothesis
	for _, scale := range slices.Compact(scales) {
		if scale != e.p.Scale {
			cause := fmt.Sprintf("the kernel has another scale: try -scale %v", scale)
			all = append(all, flagAdvice(cause, func(opt *dump.Options) { opt.Scale = scale }))
		}
	}
	return all
}

// constantFactors proposes a factor of its own on each result that is a multiple of the truth. Some
// result of another fault can be near one by chance. So if others are wrong in other ways, the factor
// has to account for nearly all of the error, in many rows.
func (e *evidence) constantFactors() []hypothesis {
	if e.hasCause() {
		return nil
	}
	multiples := filter(e.first.wrong(), (*Verdict).isMultipleOfTruth)
	if len(multiples) < len(e.first.wrong()) {
		multiples = filter(multiples, func(v *Verdict) bool {
			return math.Abs(v.factor()-1) > 10*v.Tolerance && !v.restsOnFewRows()
		})
	}
	var all []hypothesis
	for _, v := range multiples {
		factor := v.factor()
		if math.Abs(factor-1) < v.Tolerance/2 {
			continue // so faint a factor cannot be what makes a result wrong
		}
		rounded := shortest(factor, v.Tolerance)
		cause := fmt.Sprintf("a constant factor of %.6g, which no scale accounts for", rounded)
		all = append(all, hypothesis{
			cause:     cause,
			claims:    onlyNamed(v.Name),
			variation: variation{amend: func(p *piece) { update(p.want[v.Role], times(factor)) }},
		})
	}
	return all
}

// factor returns the multiple of the truth that is nearest to the result.
func (v *Verdict) factor() float64 { return v.table.Dot / v.table.Total.Norm }

// isMultipleOfTruth reports whether that multiple is within the tolerance of the result.
func (v *Verdict) isMultipleOfTruth() bool {
	const (
		fewestElements  = 4     // one or two numbers always fit some factor
		float64Rounding = 1e-12 // in the subtraction below
	)
	squaredSine := 1 - v.factor()*v.table.Dot/v.table.Squares
	elements := len(v.table.Rows) * v.table.Width
	return elements >= fewestElements && squaredSine <= v.Tolerance*v.Tolerance+float64Rounding
}

// shortest rounds x to the fewest digits that make no difference at a tolerance.
func shortest(x, tolerance float64) float64 {
	const float64Digits = 17
	for digits := 1; digits < float64Digits; digits++ {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // cannot fail
		if math.Abs(rounded/x-1) <= tolerance/8 {
			return rounded
		}
	}
	return x
}
