package ref

import (
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/tensor"
)

// A Diff says how far a result is from the oracle's.
type Diff struct {
	// Heads has each head's relative L2 error, ‖got - want‖/‖want‖. It is +Inf for
	// a head with a NaN or Inf on either side.
	Heads []float64
	// Worst is the index of the largest difference in the worst head, or of its
	// first NaN or Inf.
	Worst []int
	// GotNonFinite and WantNonFinite count the NaNs and Infs on each side.
	GotNonFinite, WantNonFinite int
}

// Max returns the error of the worst head. It is never NaN, and it is +Inf for
// the zero Diff, so Max() <= tolerance holds only if something was compared and agreed.
func (d Diff) Max() float64 {
	if len(d.Heads) == 0 {
		return math.Inf(1)
	}
	return slices.Max(d.Heads)
}

// Compare measures got against want. headAxis is 1 for states and 2 for the
// other results; for the gradient of Gamma use [CompareGamma].
//
// A head too small for E to hold accurately is measured against a norm of 1e-30
// for each element instead (2⁻¹⁴ for Float16, 1e-150 for float64). It is an error
// if a tensor is nil or empty, or the shapes differ.
func Compare[E tensor.Float](got *tensor.Tensor[E], want *tensor.Tensor[float64], headAxis int) (Diff, error) {
	return compare(got, want, headAxis, nil)
}

// CompareGamma is [Compare] for the gradient of Gamma. That is a sum that cancels,
// so each head is measured against the norm of its terms where that is larger.
// The terms are the gradient of G: to get it when there is no G, pass [Backward]
// a G of zeros.
func CompareGamma[E tensor.Float](got *tensor.Tensor[E], want, terms *tensor.Tensor[float64]) (Diff, error) {
	if want == nil || terms == nil || want.Rank() != 1 || terms.Rank() < 3 || terms.Dim(2) != want.Dim(0) {
		return Diff{}, fmt.Errorf("ref: %w: want has %s and terms %s, want [H] and the gradient of G",
			gla.ErrShape, describe(want), describe(terms))
	}
	squares, run := make([]float64, want.Dim(0)), runLength(terms, 2)
	for i, term := range terms.Contiguous().Data() {
		squares[i/run%len(squares)] += term * term
	}
	return compare(got, want, 0, squares)
}

// compare measures each head against a squared norm of at least floors, if given.
func compare[E tensor.Float](got *tensor.Tensor[E], want *tensor.Tensor[float64], headAxis int, floors []float64) (Diff, error) {
	switch {
	case got == nil || want == nil || !slices.Equal(got.Shape(), want.Shape()):
		return Diff{}, fmt.Errorf("ref: %w: got has %s, want %s", gla.ErrShape, describe(got), describe(want))
	case len(want.Raw()) == 0:
		return Diff{}, fmt.Errorf("ref: %w: %s has nothing to compare", gla.ErrShape, describe(want))
	case headAxis < 0 || headAxis >= want.Rank():
		return Diff{}, fmt.Errorf("ref: %w: headAxis is %d, want an axis of %s", gla.ErrShape, headAxis, describe(want))
	}

	var d Diff
	truths, heads := want.Contiguous().Data(), make([]tally, want.Dim(headAxis))
	if wide, ok := any(got).(*tensor.Tensor[float64]); ok {
		measure(&d, heads, wide.Contiguous().Data(), truths, runLength(want, headAxis))
	} else {
		measure(&d, heads, tensor.Convert[float32](got).Data(), truths, runLength(want, headAxis))
	}

	floor := smallest[E]() * smallest[E]() * float64(len(truths)/len(heads))
	for i, h := range heads {
		norm := max(h.norm, floor)
		if floors != nil {
			norm = max(norm, floors[i])
		}
		relative := math.Sqrt(h.errors) / math.Sqrt(norm)
		if math.IsNaN(relative) {
			relative = math.Inf(1)
		}
		d.Heads = append(d.Heads, relative)
	}
	d.Worst = want.Shape()
	rest := heads[slices.Index(d.Heads, d.Max())].worst
	for axis, n := range slices.Backward(d.Worst) {
		d.Worst[axis], rest = rest%n, rest/n
	}
	return d, nil
}

// A tally has one head's sums of squares, and its largest difference.
type tally struct {
	errors, norm, largest float64
	worst                 int
}

func measure[F float32 | float64](d *Diff, heads []tally, values []F, truths []float64, run int) {
	for start := 0; start < len(truths); start += run {
		h := heads[start/run%len(heads)]
		for i := start; i < start+run; i++ {
			difference := float64(values[i]) - truths[i]
			square := difference * difference
			if !(square <= math.MaxFloat64) {
				square = math.Inf(1)
				d.GotNonFinite += countNonFinite(float64(values[i]))
				d.WantNonFinite += countNonFinite(truths[i])
			}
			h.errors += square
			h.norm += truths[i] * truths[i]
			if square > h.largest {
				h.largest, h.worst = square, i
			}
		}
		heads[start/run%len(heads)] = h
	}
}

// runLength returns how many elements in a row belong to one index of an axis.
func runLength(t *tensor.Tensor[float64], axis int) int {
	run := 1
	for _, n := range t.Shape()[axis+1:] {
		run *= n
	}
	return run
}

func smallest[E tensor.Float]() float64 {
	switch any(*new(E)).(type) {
	case tensor.Float16:
		return 0x1p-14
	case float64:
		return 1e-150
	}
	return 1e-30
}

func countNonFinite(x float64) int {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 1
	}
	return 0
}

func describe[E tensor.Float](t *tensor.Tensor[E]) string {
	if t == nil {
		return "no tensor"
	}
	return fmt.Sprint("shape ", t.Shape())
}
