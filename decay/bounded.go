package decay

import (
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A Bounded makes the gates bound·sigmoid(exp(A)·(x + bias)), which lie between the bound
// and 0. KDA uses them in place of [Softplus] when its config has a gate_lower_bound.
// Any number of goroutines may use one at once.
type Bounded struct {
	rates, bias []float32 // for each column; rates are exp(A)
	bound       float32
}

// NewBounded copies A and the bias, which are as for [NewSoftplus]. The bound is a finite
// gate, such as -5.
func NewBounded(a, bias *tensor.Tensor[float32], bound float64) (*Bounded, error) {
	checked, err := NewSoftplus(a, bias)
	if err != nil {
		return nil, err
	}
	if legal := -math.MaxFloat32 <= bound && bound <= 0; !legal {
		return nil, fmt.Errorf("decay: %w: the bound is %v, want a finite number up to 0", ErrGate, bound)
	}
	b := &Bounded{bias: checked.bias, bound: float32(bound)}
	for _, logRate := range checked.logRates {
		// A rate of 0 or Inf would make a NaN of an x that is the other.
		const smallestNormal = 0x1p-126
		rate := min(max(math.Exp(float64(logRate)), smallestNormal), math.MaxFloat32)
		b.rates = append(b.rates, float32(rate))
	}
	return b, nil
}

// Apply sets dst to the gates for x, as [Softplus.Apply] does.
func (b *Bounded) Apply(dst, x *tensor.Tensor[float32], workers int) error {
	if b == nil || b.bias == nil {
		return fmt.Errorf("decay: %w: the Bounded is nil or zero, want one from NewBounded", operand.ErrShape)
	}
	err := rowwise.Apply((*boundedKernel)(b), dst, x, len(b.bias), rowwise.Second{}, workers)
	return operand.InPackage("decay", err)
}

type boundedKernel Bounded

func (b *boundedKernel) Rows(dst, x, _ simd.Mat, _ *simd.Buffer) {
	kernels := simd.Fastest()
	kernels.Add(dst, x, simd.RowOf(b.bias).Repeat(x.Rows))
	kernels.Product(dst, dst, simd.RowOf(b.rates).Repeat(x.Rows))
	kernels.Sigmoid(dst, dst)
	kernels.Scale(dst, dst, b.bound)
}
