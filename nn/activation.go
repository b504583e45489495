package nn

import (
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// Sigmoid sets dst = 1/(1 + exp(-x)). dst may be x.
//
// Like the other activations, it is right to a few units in the last place at any
// magnitude, down to 2⁻¹²⁶. NaN stays NaN.
func Sigmoid(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(simd.Sigmoid, dst, x, workers)
}

// SiLU sets dst = x·sigmoid(x). dst may be x.
func SiLU(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(simd.SiLU, dst, x, workers)
}

// Softplus sets dst = log(1 + exp(x)). dst may be x. For a gate, see decay.Softplus.
func Softplus(dst, x *tensor.Tensor[float32], workers int) error {
	return activate(simd.Softplus, dst, x, workers)
}

func activate(f rowwise.Func, dst, x *tensor.Tensor[float32], workers int) error {
	return named(rowwise.Apply(f, dst, x, call.Any, rowwise.Second{}, workers))
}
