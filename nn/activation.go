package nn

import (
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
	return activate(func(dst, x simd.Mat) { simd.Fastest().Sigmoid(dst, x) }, dst, x, workers)
}

// SiLU sets dst = x·sigmoid(x). dst may be x.
func SiLU(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(func(dst, x simd.Mat) { simd.Fastest().SiLU(dst, x) }, dst, x, workers)
}

// Softplus sets dst = log(1 + exp(x)). dst may be x. For a gate, see decay.Softplus.
func Softplus(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(func(dst, x simd.Mat) { simd.Fastest().Softplus(dst, x) }, dst, x, workers)
}

func activate(f rowwise.Func, dst, x *tensor.Tensor[float32], workers int) error {
	return named(rowwise.Apply(f, dst, x, operand.Any, rowwise.Second{}, workers))
}
