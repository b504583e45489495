package operand

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/linattn/linattn/internal/simd"
)

// A Range is the values that an operand's elements may have. NaN is never one of them.
type Range struct {
	Least, Most float64
	Err         error  // is wrapped by the error for any other value
	Want        string // says in that error what is legal
}

// The ranges that several rules share.
var (
	// Gates are logarithms of decays.
	Gates = &Range{Least: math.Inf(-1), Most: 0, Err: ErrGate, Want: "a log decay in [-Inf, 0]"}

	// Betas are the strengths with which the delta rule cannot grow its state.
	Betas = &Range{
		Least: 0,
		Most:  2,
		Err:   ErrBeta,
		Want:  "a number in [0, 2]; if it is a logit, apply the sigmoid first",
	}
)

// Contains reports whether x is legal.
func (r *Range) Contains(x float64) bool { return r.Least <= x && x <= r.Most }

// Refuse returns the error for an illegal value at an index.
func (r *Range) Refuse(value any, index []int) error {
	return fmt.Errorf("%w: got %v at %v, want %s", r.Err, value, index, r.Want)
}

// TokensAreLegal reports whether every element of some tokens of a [B,T,H,·] operand is in the
// range. Gates are the bulk of what is checked, so in float32 they go through a kernel.
func (o *Operand) TokensAreLegal(kernels simd.Set, r *Range, tokens Sequence) bool {
	hasKernel := r == Gates && o.elementSize == float32Size
	if hasKernel && o.rank == 3 {
		gates := o.Last(tokens.Batch).RowRange(tokens.Start, tokens.Len)
		return gates.NonPositive(kernels)
	}
	isLegal := func(token int) bool {
		if hasKernel {
			gates := o.Matrix(tokens.Batch, token)
			return gates.NonPositive(kernels)
		}
		_, found := o.findIllegal(r, tokens.Batch, token)
		return !found
	}
	for t := range tokens.Len {
		if !isLegal(tokens.Start + t) {
			return false
		}
	}
	return true
}

// CheckToken returns an error about the first element outside the range, among those at an
// index of the first two axes of o. It returns nil if o is nil.
func (o *Operand) CheckToken(r *Range, batch, token int) error {
	index, found := o.findIllegal(r, batch, token)
	if !found {
		return nil
	}
	// A float32 prints with the digits that its owner would expect.
	wide := o.element(o.at(batch, token, index[2]), index[3])
	var value any = float32(wide)
	if o.elementSize == float64Size {
		value = wide
	}
	return fmt.Errorf("%s: %w", o.name, r.Refuse(value, slices.Clone(index[:o.rank])))
}

func (o *Operand) findIllegal(r *Range, batch, token int) (index [MaxRank]int, found bool) {
	for head := range o.shape[2] {
		for column := range o.shape[3] {
			if !r.Contains(o.element(o.at(batch, token, head), column)) {
				return [MaxRank]int{batch, token, head, column}, true
			}
		}
	}
	return index, false
}

// element returns one element of a row along the last axis, exactly, whatever its type.
func (o *Operand) element(row unsafe.Pointer, column int) float64 {
	at := unsafe.Add(row, column*o.stride[3]*o.elementSize)
	switch o.elementSize {
	case float64Size:
		return *(*float64)(at)
	case float32Size:
		return float64(*(*float32)(at))
	}
	return float64(o.format.Widen(*(*uint16)(at)))
}
