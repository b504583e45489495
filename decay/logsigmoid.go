package decay

import (
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// LogSigmoid returns the gates log(sigmoid(x))/tau, as GLA makes them with
// tau = 16. They are legal for every x but NaN. It panics unless tau is positive
// and finite.
func LogSigmoid(x *tensor.Tensor[float32], tau float64) *tensor.Tensor[float32] {
	mustBeLegal(tau)
	gates := tensor.Convert[float32](x)
	values := gates.Data()
	for i, v := range values {
		values[i] = float32(-simd.WideSoftplus(-float64(v)) / tau)
	}
	return gates
}

// LogSigmoidBackward sets dx, the gradient of [LogSigmoid]'s input x, from dy, that of the gates.
// It runs on up to so many workers. All are views of shape [T,C], and dx may be dy or x.
func LogSigmoidBackward(dx, dy, x *tensor.Tensor[float32], tau float64, workers int) error {
	if !legalTau(tau) {
		return fmt.Errorf("decay: %w: tau is %v, want a positive finite number", operand.ErrOption, tau)
	}
	kernel := neural.LogSigmoidBackward(simd.Fastest(), tau)
	return operand.InPackage("decay", rowwise.ApplyBackward(kernel, gradient{DX: dx, DY: dy, X: x}, workers))
}

// LogSigmoidDerivative returns sigmoid(-x)/tau for an x of any shape. It is [LogSigmoidBackward] with a dy of ones.
func LogSigmoidDerivative(x *tensor.Tensor[float32], tau float64) *tensor.Tensor[float32] {
	mustBeLegal(tau)
	slopes := tensor.Convert[float32](x)
	all := simd.AsView(simd.RowOf(slopes.Data()))
	ones := simd.AsView(simd.RowOf(slices.Repeat([]float32{1}, all.Cols)))
	g := rowwise.Gradient[simd.View]{DX: all, DY: ones, X: all}
	rowwise.Backward(simd.Fastest(), neural.LogSigmoidBackward(simd.Fastest(), tau), g, 1)
	return slopes
}

func legalTau(tau float64) bool { return 0 < tau && tau <= math.MaxFloat64 }

func mustBeLegal(tau float64) {
	if !legalTau(tau) {
		panic(fmt.Sprintf("decay: got tau %v, want a positive finite number", tau))
	}
}
