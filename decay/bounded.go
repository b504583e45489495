package decay

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A Bounded makes the gates bound·sigmoid(exp(A)·(x + bias)), which lie between the bound
// and 0. KDA uses them in place of [Softplus] when its config has a gate_lower_bound.
// Any number of goroutines may use one at once.
type Bounded struct{ weighted }

// NewBounded copies A and the bias, which are as for [NewSoftplus]. The bound is a finite
// gate, such as -5.
func NewBounded(a, bias *tensor.Tensor[float32], bound float64) (*Bounded, error) {
	if err := checkWeights("NewBounded", a, bias); err != nil {
		return nil, operand.InPackage("decay", err)
	}
	if legal := -math.MaxFloat32 <= bound && bound <= 0; !legal {
		return nil, fmt.Errorf("decay: %w: the bound is %v, want a finite number up to 0", ErrGate, bound)
	}
	a, bias = a.Contiguous(), bias.Contiguous()
	piece := neural.NewBoundedDecay(simd.Fastest(), a.Data(), bias.Data(), float32(bound))
	return &Bounded{weighted{piece: piece, heads: a.Dim(0), gates: bias.Dim(0)}}, nil
}

// Apply sets dst to the gates for x, as [Softplus.Apply] does.
func (b *Bounded) Apply(dst, x *tensor.Tensor[float32], workers int) error {
	if !b.made() {
		return operand.InPackage("decay", operand.NotMade("Bounded"))
	}
	return b.apply(dst, x, workers)
}

// Backward is like [Softplus.Backward].
func (b *Bounded) Backward(dx, dA, dBias, dy, x *tensor.Tensor[float32], workers int) error {
	if !b.made() {
		return operand.InPackage("decay", operand.NotMade("Bounded"))
	}
	return b.backward(gradient{DX: dx, DY: dy, X: x}, dA, dBias, workers)
}

// SetWeights is like [Softplus.SetWeights].
func (b *Bounded) SetWeights(a, bias *tensor.Tensor[float32]) error {
	if !b.made() {
		return operand.InPackage("decay", operand.NotMade("Bounded"))
	}
	return b.setWeights(a, bias)
}

func (b *Bounded) made() bool { return b != nil && b.piece != nil }
