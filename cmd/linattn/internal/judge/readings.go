package judge

// The hypotheses in this file are that the kernel is right, and a flag is missing.

import (
	"fmt"
	"math"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/verify"
)

// reading returns the hypothesis that every result is right under other options.
func (c *Case) reading(cause string, change func(*dump.Options)) hypothesis {
	h := hypothesis{cause: cause, options: c.Options, claims: everything}
	change(&h.options)
	return h
}

func (c *Case) layouts() []hypothesis {
	states, tokens := "the states are transposed, [N,H,V,K]: try -v-first", "the tensors are [B,H,T,·]: try -head-first"
	if c.ValueFirst {
		states = "the states are [N,H,K,V]: leave out -v-first"
	}
	if c.HeadFirst {
		tokens = "the tensors are [B,T,H,·]: leave out -head-first"
	}
	return []hypothesis{
		c.reading(states, func(o *dump.Options) { o.ValueFirst = !o.ValueFirst }),
		c.reading(tokens, func(o *dump.Options) { o.HeadFirst = !o.HeadFirst }),
		c.reading(tokens+", and "+states, func(o *dump.Options) { o.HeadFirst, o.ValueFirst = !o.HeadFirst, !o.ValueFirst }),
	}
}

func (e *evidence) readings() (all []hypothesis) {
	for _, epsilon := range []float64{1e-6, 1e-5, 1e-12} {
		if epsilon != e.NormEpsilon {
			cause := fmt.Sprintf("the kernel normalises q and k: try -norm-eps 1e%.0f", math.Log10(epsilon))
			all = append(all, e.reading(cause, func(o *dump.Options) { o.NormEpsilon = epsilon }))
		}
	}
	if e.NormEpsilon > 0 {
		all = append(all, e.reading("the kernel does not normalise q and k: leave out -norm-eps", func(o *dump.Options) { o.NormEpsilon = 0 }))
	}
	for _, op := range rules.All {
		if op != e.p.Rule {
			cause := fmt.Sprintf("the results are those of the rule %v: try -rule %[1]v", op)
			all = append(all, e.reading(cause, func(o *dump.Options) { o.Rule = op }))
		}
	}
	return all
}

// factors returns a wrong scale, and then a factor on each result that has one.
func (e *evidence) factors() []hypothesis {
	var scale, each []hypothesis
	for _, v := range e.first.wrong() {
		factor, ok := v.factor()
		if !ok {
			continue
		}
		if scale == nil && v.name != verify.FinalState {
			guess := shortest(factor*e.p.Scale, v.Tolerance)
			cause := fmt.Sprintf("a constant factor of %.6g, as from a wrong scale: try -scale %v", guess/e.p.Scale, guess)
			scale = append(scale, e.reading(cause, func(o *dump.Options) { o.Scale = guess }))
		}
		each = append(each, hypothesis{
			cause:   fmt.Sprintf("a constant factor of %.6g, which no scale accounts for", shortest(factor, v.Tolerance)),
			options: e.Options, claims: only(v.name),
			variation: variation{amend: func(p *piece) {
				if want := p.want[v.name]; want != nil {
					floats.Scale(factor, want.Data())
				}
			}},
		})
	}
	return append(scale, each...)
}

// factor returns the multiple of the truth that is nearest the result, if it is near.
func (v *Verdict) factor() (factor float64, ok bool) {
	t := v.table
	factor = t.Dot / t.Total.Norm
	unexplained := 1 - factor*t.Dot/t.Squares
	enough := len(t.Rows)*t.Width >= 4 // a number or two always fit
	return factor, enough && unexplained <= v.Tolerance*v.Tolerance+1e-12
}

// shortest rounds x to the fewest digits that make no difference at a tolerance.
func shortest(x, tolerance float64) float64 {
	for digits := 1; digits < 17; digits++ {
		if y, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64); math.Abs(y/x-1) <= tolerance/20 {
			return y
		}
	}
	return x
}
