package nn

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// Sigmoid sets dst = 1/(1 + exp(-x)). dst may be x.
//
// Like the other activations, it is right to a few units in the last place at any
// magnitude, down to 2⁻¹²⁶. NaN stays NaN.
func Sigmoid(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(neural.Sigmoid, dst, x, workers)
}

// SiLU sets dst = x·sigmoid(x). dst may be x.
func SiLU(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(neural.SiLU, dst, x, workers)
}

// Softplus sets dst = log(1 + exp(x)). dst may be x. For a gate, see decay.Softplus.
func Softplus(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(neural.Softplus, dst, x, workers)
}

func activate(a neural.Activation, dst, x *tensor.Tensor[float32], workers int) error {
	err := rowwise.Apply(a.On(simd.Fastest()), dst, x, operand.Any, rowwise.Second{}, workers)
	return operand.InPackage("nn", err)
}
