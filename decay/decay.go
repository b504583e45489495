// Package decay makes, checks and applies the gates of the recurrent operators, which
// are those of packages gla, delta, dplr, oja and gsa.
//
// A gate is the logarithm of a decay, so it lies in [-Inf, 0]: 0 keeps the state
// and -Inf forgets it. [ALiBi], [Lightning] and [RetNet] give one constant gate
// for each head, which is gla's Gamma. [LogSigmoid], [Softplus] and [Bounded] turn a
// model's activations into gates for each token. Each of those three has a backward
// pass, which follows the conventions of package nn.
package decay

import (
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// ErrGate is wrapped by the error for a gate that is positive or NaN.
var ErrGate = operand.ErrGate

// Pairwise sets dst[n] to the clamped pairwise decay exp(min(gᵢ - gⱼ, 0)), where
// g is the running sum of the gates and spans[n] is gᵢ - gⱼ for some pair of tokens.
//
// Find a span by adding the gates after j up to i. Subtracting two running sums
// loses every small gate that follows a large one, and gives NaN after a reset.
// Unlike exp(gᵢ)·exp(-gⱼ), the result cannot overflow.
//
// A decay below 2⁻¹²⁶ becomes 0, and NaN stays NaN. dst may be spans. Pairwise
// panics if the lengths differ.
func Pairwise(dst, spans []float32) {
	if len(dst) != len(spans) {
		panic(fmt.Sprintf("decay: Pairwise got %d spans for %d decays", len(spans), len(dst)))
	}
	simd.Fastest().Exp(dst, spans)
}

// Validate returns an error that wraps [ErrGate] and gives the position of the
// first gate that is positive or NaN. A nil tensor has no gates and is valid.
func Validate[E float32 | float64](gates *tensor.Tensor[E]) error {
	if gates == nil {
		return nil
	}
	values := gates.Contiguous().Data()
	offset := slices.IndexFunc(values, func(g E) bool { return !operand.Gates.Contains(float64(g)) })
	if offset < 0 {
		return nil
	}
	return operand.Gates.Refuse(values[offset], operand.Index(gates.Shape(), offset))
}
