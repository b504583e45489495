package nn

import (
	"fmt"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// SiLUGate sets dst = x·SiLU(z). This is SwiGLU, with the up projection for x and the gate
// projection for z. All are [T,C], and dst may be either input.
func SiLUGate(dst, x, z *tensor.Tensor[float32], workers int) error {
	return gate(neural.SiLU, dst, x, z, workers)
}

// SigmoidGate is like [SiLUGate], and sets dst = x·sigmoid(z), as Qwen's attention does.
func SigmoidGate(dst, x, z *tensor.Tensor[float32], workers int) error {
	return gate(neural.Sigmoid, dst, x, z, workers)
}

// SiLUGateBackward sets the gradients of [SiLUGate]'s inputs from dy, that of its result.
// Each may be nil, or one of dy, x and z.
func SiLUGateBackward(dx, dz, dy, x, z *tensor.Tensor[float32], workers int) error {
	return gateBackward(neural.SiLU, gradient{DX: dx, DZ: dz, DY: dy, X: x, Z: z}, workers)
}

// SigmoidGateBackward is like [SiLUGateBackward], for [SigmoidGate].
func SigmoidGateBackward(dx, dz, dy, x, z *tensor.Tensor[float32], workers int) error {
	return gateBackward(neural.Sigmoid, gradient{DX: dx, DZ: dz, DY: dy, X: x, Z: z}, workers)
}

func gate(a neural.Activation, dst, x, z *tensor.Tensor[float32], workers int) error {
	err := rowwise.ApplyGated(a.GateOn(simd.Fastest()), dst, x, z, operand.Any, workers)
	return operand.InPackage("nn", err)
}

func gateBackward(a neural.Activation, g gradient, workers int) error {
	if g.Z == nil {
		return operand.InPackage("nn", errNoZ)
	}
	return operand.InPackage("nn", rowwise.ApplyBackward(a.GateOn(simd.Fastest()), g, workers))
}

// errNoZ is the error for a gate that was given no second input.
var errNoZ = fmt.Errorf("%w: z is nil, want [T C]", operand.ErrShape)
