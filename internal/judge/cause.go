package judge

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/verify"
	"github.com/linattn/linattn/tensor"
)

// evidence is what is known about one wrong result. Each of its theories returns
// a sentence if it fits, and nothing otherwise.
type evidence struct {
	*Case
	result   *Verdict
	wrong    []*Verdict // all of them
	expected verify.Expected
}

func (e *evidence) cause() string {
	if overflow, tail := e.overflow(), e.lastUpdate(); overflow != "" && tail != "" {
		return overflow + "; " + tail
	}
	for _, theory := range []func() string{
		e.overflow, e.constantFactor, e.cancellation, e.lastUpdate, e.partialChunk, e.sequenceBoundary, e.chunkBoundary,
	} {
		if cause := theory(); cause != "" {
			return cause
		}
	}
	return ""
}

// chunks returns the sizes that the kernel may have used, smallest first.
func (e *evidence) chunks() []int {
	if e.Chunk > 0 {
		return []int{e.Chunk}
	}
	return []int{16, 32, 64, 128, 256}
}

// constantFactor fits if the result is right once it is divided by one number.
func (e *evidence) constantFactor() string {
	v := e.result
	got, want := tensor.Convert[float64](v.Values), v.want.Data()
	factor := floats.Dot(got.Data(), want) / floats.Dot(want, want)
	switch {
	case len(want) < 2: // one number always fits
		return ""
	case floats.Norm(got.Data(), 1) == 0:
		return "every element is 0, as if the result was never written"
	}
	floats.Scale(1/factor, got.Data())
	if diff, err := verify.Compare(e.expected, v.name, got); err != nil || diff.Max() > v.Tolerance {
		return ""
	}
	if v.name != verify.O && v.name != verify.DQ && (v.name == verify.FinalState || e.Problem.Grad.State != nil) {
		return fmt.Sprintf("a constant factor of %.6g, as from a scale in the wrong place", factor)
	}
	return fmt.Sprintf("a constant factor of %.6g, as from a wrong scale: try -scale %.6g", factor, factor*e.Problem.Scale)
}

// cancellation fits if only the gates' gradient is wrong, and by no more than
// rounding in the much larger terms of the usual formula for it.
func (e *evidence) cancellation() string {
	v := e.result
	if v.name != verify.DG || slices.ContainsFunc(e.wrong, func(w *Verdict) bool { return w != v && w.name != verify.DGamma }) {
		return ""
	}
	products := floats.MulTo(make([]float64, len(e.expected[verify.DQ].Data())), e.Problem.Inputs.Q.Contiguous().Data(), e.expected[verify.DQ].Data())
	terms := floats.Norm(products, 2)
	if !(floats.Distance(v.Values.Contiguous().Data(), v.want.Data(), 2) <= v.Tolerance*terms) {
		return ""
	}
	return fmt.Sprintf("cancellation: it is a reverse sum of q·dq - k·dk in most kernels, and those terms are %.0f times its size",
		terms/floats.Norm(v.want.Data(), 2))
}
