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

// ReLUSquared sets dst = max(x, 0)², as in Nemotron. dst may be x.
func ReLUSquared(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(neural.ReLUSquared, dst, x, workers)
}

// SigmoidBackward sets dx, the gradient of [Sigmoid]'s input x, from dy, that of its result.
// dx may be dy or x.
func SigmoidBackward(dx, dy, x *tensor.Tensor[float32], workers int) error {
	return activateBackward(neural.Sigmoid, dx, dy, x, workers)
}

// SiLUBackward is like [SigmoidBackward], for [SiLU].
func SiLUBackward(dx, dy, x *tensor.Tensor[float32], workers int) error {
	return activateBackward(neural.SiLU, dx, dy, x, workers)
}

// SoftplusBackward is like [SigmoidBackward], for [Softplus].
func SoftplusBackward(dx, dy, x *tensor.Tensor[float32], workers int) error {
	return activateBackward(neural.Softplus, dx, dy, x, workers)
}

// ReLUSquaredBackward is like [SigmoidBackward], for [ReLUSquared].
func ReLUSquaredBackward(dx, dy, x *tensor.Tensor[float32], workers int) error {
	return activateBackward(neural.ReLUSquared, dx, dy, x, workers)
}

func activate(a neural.Activation, dst, x *tensor.Tensor[float32], workers int) error {
	err := rowwise.Apply(a.On(simd.Fastest()), dst, x, operand.Any, workers)
	return operand.InPackage("nn", err)
}

// gradient holds the tensors of the backward pass of a piece that treats each row alone.
type gradient = rowwise.Gradient[*tensor.Tensor[float32]]

func activateBackward(a neural.Activation, dx, dy, x *tensor.Tensor[float32], workers int) error {
	err := rowwise.ApplyBackward(a.On(simd.Fastest()), gradient{DX: dx, DY: dy, X: x}, workers)
	return operand.InPackage("nn", err)
}
