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

// A Softplus makes the gates -exp(A)·softplus(x + bias) of Mamba-2, Gated DeltaNet and
// KDA. Any number of goroutines may use one at once.
type Softplus struct{ piece *neural.SoftplusDecay }

// NewSoftplus copies A, which has an element for each head, and the bias, which has one
// for each gate of a token: [H] or [H·K]. It is an error if either has a NaN or Inf.
func NewSoftplus(a, bias *tensor.Tensor[float32]) (*Softplus, error) {
	if err := checkWeights("NewSoftplus", a, bias); err != nil {
		return nil, operand.InPackage("decay", err)
	}
	return &Softplus{neural.NewSoftplusDecay(simd.Fastest(), a.Contiguous().Data(), bias.Contiguous().Data())}, nil
}

// checkWeights checks the A and the bias that a function was given.
func checkWeights(function string, a, bias *tensor.Tensor[float32]) error {
	vectors := a != nil && bias != nil && a.Rank() == 1 && bias.Rank() == 1
	if !vectors || a.Dim(0) == 0 || bias.Dim(0)%a.Dim(0) != 0 {
		return fmt.Errorf("%w: %s wants A of shape [H], and a bias of [H] or [H·K]", operand.ErrShape, function)
	}
	gatesPerHead := bias.Dim(0) / a.Dim(0)
	for gate := range bias.Dim(0) {
		logRate, b := a.At(gate/gatesPerHead), bias.At(gate)
		finite := math.Abs(float64(logRate))+math.Abs(float64(b)) < math.Inf(1)
		if !finite {
			return fmt.Errorf("%w: gate %d has A = %v and bias %v, want finite numbers", ErrGate, gate, logRate, b)
		}
	}
	return nil
}

// Apply sets dst to the gates for x. Both are views of shape [T,len(bias)], and dst may be x.
// The gates are legal for every x but NaN. It runs on up to so many workers, where 0
// means as many as pay.
func (s *Softplus) Apply(dst, x *tensor.Tensor[float32], workers int) error {
	if s == nil || s.piece == nil {
		return operand.InPackage("decay", operand.NotMade("Softplus"))
	}
	return operand.InPackage("decay", rowwise.Apply(s.piece, dst, x, s.piece.Gates(), rowwise.Second{}, workers))
}
