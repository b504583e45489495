package judge

// The causes in this file are rounding, which can be matched in size but not bit for bit.

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// toTF32 keeps 11 significant bits.
func toTF32(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.RoundToEven(fraction*0x1p11), exponent-11)
}

// blameTF32 recomputes with the inputs rounded to TF32. That is the cause if every
// result is off by about as much as it then moves, with no head or row standing out.
// The gates' gradients cancel, so they only have to be small.
func (e *evidence) blameTF32() bool {
	limit := tolerances[safetensors.F16] // which has as many bits
	plain := slices.DeleteFunc(slices.Clone(e.first.verdicts), func(v *Verdict) bool { return isGateGradient(v.name) })
	even := func(v *Verdict) bool { return v.RowError <= 12*v.Max() && v.Max() <= 100*slices.Min(v.Heads) }
	if len(plain) == 0 || !every(plain, func(v *Verdict) bool { return !v.Right() && v.error() <= limit && even(v) }) {
		return false
	}
	// A running sum of huge gates rounds by as much.
	if e.steepest()*roundoff[safetensors.F32] > plain[0].Max()/4 {
		return false
	}
	fits := true
	err := e.first.sensitivity(plain, func(_ *rand.Rand, x float64) float64 { return toTF32(x) }, func(samples int, moved [][]float64) bool {
		for i := 0; samples > 0 && i < len(plain); i++ {
			// A kernel also rounds what it computes, and may truncate.
			ratio := math.Sqrt(plain[i].table.Total.Error / floats.Sum(moved[i]))
			fits = fits && 1.0/4 <= ratio && ratio <= 10
		}
		return samples == 0
	})
	if err != nil || !fits {
		return false
	}
	blamed := slices.DeleteFunc(e.first.wrong(), func(v *Verdict) bool { return v.error() > tolerances[safetensors.BF16] })
	for _, v := range blamed {
		limit = max(limit, math.Ceil(v.error()*1e3)/1e3)
	}
	for _, v := range blamed {
		v.Cause = fmt.Sprintf("the kernel multiplies in TF32: rounding the inputs to that gives errors of this size. If you mean it to, pass -tol %g", limit)
	}
	return true
}

// cancellation fits if only the gates' gradient is wrong, all along, and by what
// rounding leaves of the much larger terms in the usual formula for it.
func (e *evidence) cancellation(v *Verdict) string {
	if v.name != verify.DG || slices.ContainsFunc(e.first.wrong(), func(w *Verdict) bool { return !isGateGradient(w.name) }) {
		return ""
	}
	var errors []float64
	var terms, norm float64
	for _, h := range v.wrongHeads() {
		for column := range v.table.Columns {
			row, term := v.table.Row(h, column), e.first.terms[column*e.p.H+h]
			if term > 0 && row.Norm > 0 {
				errors, terms, norm = append(errors, row.Error), terms+term, norm+row.Norm
			}
		}
	}
	if len(errors) == 0 || terms < 4*norm {
		return ""
	}
	slices.Sort(errors)
	total := floats.Sum(errors)
	if widespread := errors[len(errors)/4]*float64(len(errors)) >= total/400; !widespread {
		return ""
	}
	// A 16-bit kernel may form the terms in its own type, or in float32.
	for _, dtype := range []safetensors.Type{e.p.Tensors["q"].Type, safetensors.F32} {
		if units := math.Sqrt(total/terms) / roundoff[dtype]; 1.0/16 <= units && units <= 64 && units*roundoff[dtype] <= 2*v.Tolerance {
			return fmt.Sprintf("cancellation: it is a reverse sum of q·dq - k·dk in most kernels, and those terms are %.0f times its size", math.Sqrt(terms/norm))
		}
	}
	return ""
}
