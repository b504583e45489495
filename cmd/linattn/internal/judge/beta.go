package judge

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/measure"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// missingBeta fits a file without β, whose output starts as that of the delta rule with some β.
func (e *evidence) missingBeta(*Verdict) string {
	if !e.lacksBeta() {
		return ""
	}
	return "the results are those of the delta rule, and the file has no beta. Save it under that name"
}

const (
	// fittedTokens is how many tokens β is fitted to. Each gives V equations for one unknown.
	fittedTokens = 8

	// fittingSweeps is how many times each β is fitted again, once all have a value.
	fittingSweeps = 3
)

func (e *evidence) findMissingBeta() bool {
	o := e.wrongResult(dump.Operand(rule.O))
	mayBeDelta := e.p.Rule == rules.Delta || e.p.Rule == dump.DefaultRule && !e.p.Has(rule.Gamma)
	if o == nil || !mayBeDelta || e.p.Tensor(dump.Operand(rule.Beta)).Values != nil {
		return false
	}
	first := opening(e.p, longestSequence(e.p), fittedTokens)
	// With fewer tokens or narrower values, some β would fit almost any output.
	if first.tokens.len() < fittedTokens/2 || e.p.V < 4 || first.computeOutputs() != nil {
		return false
	}
	got := first.got(o.Tensor)
	before := distance(got, first.truth(o.Tensor))
	if before <= o.Tolerance {
		return false
	}

	// A user who has left out β may not have thought of the norm either.
	for _, epsilon := range slices.Compact([]float64{e.NormEpsilon, cmp.Or(e.NormEpsilon, usualEpsilon)}) {
		in := first.in
		in.Rule = rules.Delta
		in.NormEpsilon = epsilon
		fit := betaFit{in: in, got: got}
		if after, err := fit.run(); err == nil && after <= o.Tolerance && after < before/4 {
			return true
		}
	}
	return false
}

// A betaFit looks for the β with which the delta rule gives a kernel's output.
type betaFit struct {
	in  oracle.Args
	got *wide
}

// run fits β, and returns the relative error that is left.
func (f *betaFit) run() (float64, error) {
	tokens := f.got.Dim(1)
	f.in.Beta = tensor.New[float64](1, tokens, f.in.V.Dim(2))
	for sweep := range 1 + fittingSweeps {
		for token := range tokens {
			// In the first sweep the later tokens have no β yet, so their outputs say nothing.
			seen := span{token, tokens}
			if sweep == 0 {
				seen.hi = token + 1
			}
			if err := f.fitToken(token, seen); err != nil {
				return 0, err
			}
		}
	}
	out, err := new(oracle.Meter).Forward(f.in)
	if err != nil {
		return 0, err
	}
	return distance(f.got, out.O), nil
}

// fitToken sets one token's β in each head, by least squares over the outputs at some tokens. Every
// output is a linear function of any one β, so two values of that give the whole line.
func (f *betaFit) fitToken(token int, seen span) error {
	betas := f.in.Beta.Slice(1, token, token+1)
	outputAt := func(beta float64) (*wide, error) {
		update(betas, func(float64) float64 { return beta })
		out, err := new(oracle.Meter).Forward(f.in)
		return out.O, err
	}
	atZero, errAtZero := outputAt(0)
	atOne, errAtOne := outputAt(1)
	if err := cmp.Or(errAtZero, errAtOne); err != nil {
		return err
	}

	heads, outputHeads := betas.Dim(2), f.got.Dim(2)
	along, squares := make([]float64, heads), make([]float64, heads)
	for t := seen.lo; t < seen.hi; t++ {
		for output := range outputHeads {
			origin, slope := row(atZero, t, output), row(atOne, t, output)
			floats.Sub(slope, origin)
			head := output * heads / outputHeads
			along[head] += floats.Dot(row(f.got, t, output), slope) - floats.Dot(origin, slope)
			squares[head] += squaredNorm(slope)
		}
	}
	for head := range heads {
		if best := along[head] / squares[head]; measure.Finite(best) {
			betas.Data()[head] = min(max(best, operand.Betas.Least), operand.Betas.Most)
		}
	}
	return nil
}
