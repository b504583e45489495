package decay

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A Softplus makes the gates -exp(A)·softplus(x + bias) of Mamba-2, Gated DeltaNet and
// KDA. Any number of goroutines may use one at once.
type Softplus struct{ weighted }

// NewSoftplus copies A, which has an element for each head, and the bias, which has one
// for each gate of a token: [H] or [H·K]. It is an error if either has a NaN or Inf.
func NewSoftplus(a, bias *tensor.Tensor[float32]) (*Softplus, error) {
	if err := checkWeights("NewSoftplus", a, bias); err != nil {
		return nil, operand.InPackage("decay", err)
	}
	piece := neural.NewSoftplusDecay(simd.Fastest(), a.Contiguous().Data(), bias.Contiguous().Data())
	return &Softplus{weighted{piece: piece, heads: a.Dim(0), gates: bias.Dim(0)}}, nil
}

// Apply sets dst to the gates for x. Both are views of shape [T,len(bias)], and dst may be x.
// The gates are legal for every x but NaN. It runs on up to so many workers, where 0
// means as many as pay.
func (s *Softplus) Apply(dst, x *tensor.Tensor[float32], workers int) error {
	if !s.made() {
		return operand.InPackage("decay", operand.NotMade("Softplus"))
	}
	return s.apply(dst, x, workers)
}

// Backward takes dy, the gradient of the gates, and the x that they were made from. It sets dx,
// which may be dy or x, and adds to dA and dBias. Each of the three may be nil.
func (s *Softplus) Backward(dx, dA, dBias, dy, x *tensor.Tensor[float32], workers int) error {
	if !s.made() {
		return operand.InPackage("decay", operand.NotMade("Softplus"))
	}
	return s.backward(gradient{DX: dx, DY: dy, X: x}, dA, dBias, workers)
}

// SetWeights replaces A and the bias with others of the same shapes. It must not run beside
// another call on s.
func (s *Softplus) SetWeights(a, bias *tensor.Tensor[float32]) error {
	if !s.made() {
		return operand.InPackage("decay", operand.NotMade("Softplus"))
	}
	return s.setWeights(a, bias)
}

func (s *Softplus) made() bool { return s != nil && s.piece != nil }
