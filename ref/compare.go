package ref

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/measure"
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
	t, err := tabulate(got, want, headAxis)
	if err != nil {
		return Diff{}, err
	}
	return summarise(t), nil
}

// CompareRows finds a fault at one token, which a long head dilutes in [Compare].
// It measures each row, that is each token of a head or each key of a state, and
// returns the largest error with the index of that row's first element. For a result
// of shape [B,T,H,·], worst[1] is the token.
//
// A row's error is relative to the larger of its own norm and the typical one. That
// is the root mean square over its head, or over the 33 rows around it where they are
// smaller, down to 1/16 of the head's. Allow a row four times the error of a head.
//
// The error is +Inf for a NaN or Inf on either side, and whenever err is not nil.
// The arguments are those of Compare.
func CompareRows[E tensor.Float](
	got *tensor.Tensor[E], want *tensor.Tensor[float64], headAxis int,
) (largest float64, worst []int, err error) {
	t, err := tabulate(got, want, headAxis)
	if err != nil {
		return math.Inf(1), nil, err
	}
	largest, worst = t.WorstRow()
	return largest, worst, nil
}

// CompareGamma is [Compare] for the gradient of Gamma. That is a sum that cancels,
// so each head is measured against the norm of its terms where that is larger.
// The terms are the gradient of G: to get it when there is no G, pass [Backward]
// a G of zeros.
func CompareGamma[E tensor.Float](got *tensor.Tensor[E], want, terms *tensor.Tensor[float64]) (Diff, error) {
	if !areTermsOf(terms, want) {
		return Diff{}, fmt.Errorf("ref: %w: want has %s and terms %s, want [H] and the gradient of G",
			gla.ErrShape, describe(want), describe(terms))
	}
	t, err := tabulate(got, want, 0)
	if err != nil {
		return Diff{}, err
	}
	for head := range t.Rows {
		values := terms.Slice(2, head, head+1).Contiguous().Data()
		t.Rows[head].Floor = floats.Dot(values, values)
	}
	return summarise(t), nil
}

// areTermsOf reports whether terms has the shape [B,T,H] or [B,T,H,·], and sums the shape [H].
func areTermsOf(terms, sums *tensor.Tensor[float64]) bool {
	if terms == nil || sums == nil {
		return false
	}
	return sums.Rank() == 1 && terms.Rank() >= 3 && terms.Dim(2) == sums.Dim(0)
}

// tabulate checks the arguments of a comparison, and adds up the errors in each row.
func tabulate[E tensor.Float](
	got *tensor.Tensor[E], want *tensor.Tensor[float64], headAxis int,
) (*measure.Table, error) {
	switch {
	case got == nil || want == nil || !slices.Equal(got.Shape(), want.Shape()):
		return nil, fmt.Errorf("ref: %w: got has %s, want %s", gla.ErrShape, describe(got), describe(want))
	case len(want.Raw()) == 0:
		return nil, fmt.Errorf("ref: %w: %s has nothing to compare", gla.ErrShape, describe(want))
	case headAxis < 0 || headAxis >= want.Rank():
		return nil, fmt.Errorf("ref: %w: headAxis is %d, want an axis of %s",
			gla.ErrShape, headAxis, describe(want))
	}
	t := measure.New(want.Shape(), headAxis, measure.Smallest[E]())
	// Every type but float64 fits in a float32 exactly, and that copy is half the size.
	if wide, ok := any(got).(*tensor.Tensor[float64]); ok {
		measure.Add(t, 0, wide.Contiguous().Data(), want.Contiguous().Data())
	} else {
		measure.Add(t, 0, tensor.Convert[float32](got).Data(), want.Contiguous().Data())
	}
	return t, nil
}

func summarise(t *measure.Table) Diff {
	heads, worst := t.HeadErrors()
	return Diff{Heads: heads, Worst: worst, GotNonFinite: t.GotNonFinite, WantNonFinite: t.WantNonFinite}
}

func describe[E tensor.Float](t *tensor.Tensor[E]) string {
	if t == nil {
		return "no tensor"
	}
	return fmt.Sprint("shape ", t.Shape())
}
