package call

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// LegalBeta reports whether β lies in [0, 2], where the delta rule cannot grow the state.
func LegalBeta[F float32 | float64](beta F) bool { return 0 <= beta && beta <= 2 }

// CheckValues returns an error with the position of the first illegal gate or β
// among the inputs of a checked problem.
func CheckValues[E tensor.Float, F float32 | float64](p *Problem, in *Args[E, F]) error {
	if _, err := CheckGates(in.Gamma); err != nil {
		return fmt.Errorf("%s: %w", table[Gamma].name, err)
	}
	if at, err := CheckGates(in.G); err != nil {
		return p.inSequence(at, fmt.Errorf("%s: %w", table[G].name, err))
	}
	if at := find(in.Beta, func(beta F) bool { return !LegalBeta(beta) }); at != nil {
		return p.inSequence(at, fmt.Errorf("%s: %w: got %v at %v, want a number in [0, 2]; if it is a logit, apply the sigmoid first",
			table[Beta].name, ErrBeta, in.Beta.At(at...), at))
	}
	return nil
}

// CheckGates returns the index of the first gate that is positive or NaN, and an error about it.
func CheckGates[F float32 | float64](gates *tensor.Tensor[F]) ([]int, error) {
	at := find(gates, func(g F) bool { return !(g <= 0) })
	if at == nil {
		return nil, nil
	}
	return at, fmt.Errorf("%w: got %v at %v, want a log decay in [-Inf, 0]", ErrGate, gates.At(at...), at)
}

// find returns the index of the first element that is illegal, or nil.
func find[F tensor.Float](t *tensor.Tensor[F], illegal func(F) bool) []int {
	if t == nil {
		return nil
	}
	offset := slices.IndexFunc(t.Contiguous().Data(), illegal)
	if offset < 0 {
		return nil
	}
	return Index(t.Shape(), offset)
}

// Index returns the index of the element at an offset in a contiguous tensor of some shape.
func Index(shape []int, offset int) []int {
	index := make([]int, len(shape))
	for axis, n := range slices.Backward(shape) {
		index[axis], offset = offset%n, offset/n
	}
	return index
}

// inSequence wraps an error about the element at an index of [B,T,·,·].
func (p *Problem) inSequence(index []int, err error) error {
	sequence := index[0]
	if p.Offsets != nil {
		after, _ := slices.BinarySearch(p.Offsets, index[1]+1)
		sequence = after - 1
	}
	return &pool.SequenceError{Sequence: sequence, Err: err}
}
