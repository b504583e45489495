package judge

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

// cancellation fits if only the gradients at the gates are wrong, at all tokens alike, and by what
// rounding leaves of the much larger terms in the usual formula for them.
func (e *evidence) cancellation(v *Verdict) string {
	onlySomeRows := v.Max() <= v.Tolerance || v.wrongRowsAreZero()
	if v.ID != rule.G || !e.onlyGatesAreWrong() || onlySomeRows || !v.errorMayBeRandom() {
		return ""
	}
	var rowErrors []float64
	var terms, norm float64
	for _, head := range v.wrongHeads() {
		for position := range v.table.Positions {
			i := v.table.RowIndex(head, position)
			row, term := v.table.Rows[i], e.first.gateTerms.products[i]
			if term > 0 && row.Norm > 0 {
				rowErrors = append(rowErrors, row.Error)
				terms += term
				norm += row.Norm
			}
		}
	}
	termsOverResult := math.Sqrt(terms / norm)
	if len(rowErrors) == 0 || termsOverResult < 2 || !isWidespread(rowErrors) {
		return ""
	}

	// A 16-bit kernel may form the terms in its own type, or in float32.
	errorOverTerms := math.Sqrt(floats.Sum(rowErrors) / terms)
	isRoundingIn := func(dtype safetensors.Type) bool {
		return roundoff[dtype]/16 <= errorOverTerms && errorOverTerms <= 64*roundoff[dtype]
	}
	isRounding := isRoundingIn(e.p.Tensor(dump.Operand(rule.Q)).Type) || isRoundingIn(safetensors.F32)
	if !isRounding || errorOverTerms > 2*v.Tolerance {
		return ""
	}
	return fmt.Sprintf("cancellation: it is a reverse sum of %s in most kernels, "+
		"and those terms are %.0f times its size", usualGateFormula(e.p.Rule), termsOverResult)
}

// onlyGatesAreWrong reports whether every wrong result is the gradient at a gate.
func (e *evidence) onlyGatesAreWrong() bool {
	return every(e.first.wrong(), func(v *Verdict) bool { return isGate(v.ID) })
}

// errorMayBeRandom reports whether a result has enough elements to show a direction in its error, and
// that error does not lie along the truth.
func (v *Verdict) errorMayBeRandom() bool {
	const fewestElements, largestCosine = 16, 0.6
	total := v.table.Total
	cosine := (v.table.Dot - total.Norm) / math.Sqrt(total.Error*total.Norm)
	return len(v.table.Rows)*v.table.Width >= fewestElements && math.Abs(cosine) < largestCosine
}

// isWidespread reports whether three rows in four have at least a twentieth of the typical error.
func isWidespread(squaredErrors []float64) bool {
	sorted := slices.Sorted(slices.Values(squaredErrors))
	mean := floats.Sum(sorted) / float64(len(sorted))
	return math.Sqrt(sorted[len(sorted)/4]) >= math.Sqrt(mean)/20
}

// usualGateFormula names the terms that kernels find the gradient at a rule's gate from.
func usualGateFormula(r *rule.Rule) string {
	if r.Operands[rule.G] == rule.KeyGates {
		return "q·dq - k·dk"
	}
	name := r.DumpName(gatedVectors(r)[0])
	return fmt.Sprintf("products such as %s·d%s", name, name)
}
