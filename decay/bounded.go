package decay

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A Bounded makes the gates bound·sigmoid(exp(A)·(x + bias)), which lie between the bound
// and 0. KDA uses them in place of [Softplus] when its config has a gate_lower_bound.
// Any number of goroutines may use one at once.
type Bounded struct{ piece *neural.BoundedDecay }

// NewBounded copies A and the bias, which are as for [NewSoftplus]. The bound is a finite
// gate, such as -5.
func NewBounded(a, bias *tensor.Tensor[float32], bound float64) (*Bounded, error) {
	if err := checkWeights("NewBounded", a, bias); err != nil {
		return nil, operand.InPackage("decay", err)
	}
	if legal := -math.MaxFloat32 <= bound && bound <= 0; !legal {
		return nil, fmt.Errorf("decay: %w: the bound is %v, want a finite number up to 0", ErrGate, bound)
	}
	piece := neural.NewBoundedDecay(simd.Fastest(), a.Contiguous().Data(), bias.Contiguous().Data(), float32(bound))
	return &Bounded{piece}, nil
}

// Apply sets dst to the gates for x, as [Softplus.Apply] does.
func (b *Bounded) Apply(dst, x *tensor.Tensor[float32], workers int) error {
	if b == nil || b.piece == nil {
		return operand.InPackage("decay", operand.NotMade("Bounded"))
	}
	return operand.InPackage("decay", rowwise.Apply(b.piece, dst, x, b.piece.Gates(), rowwise.Second{}, workers))
}
