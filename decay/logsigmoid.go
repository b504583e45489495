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

// LogSigmoid returns the gates log(sigmoid(x))/tau, as GLA makes them with
// tau = 16. They are legal for every x but NaN. It panics unless tau is positive
// and finite.
func LogSigmoid(x *tensor.Tensor[float32], tau float64) *tensor.Tensor[float32] {
	return tempered(x, tau, func(x float64) float64 { return -simd.WideSoftplus(-x) })
}

// LogSigmoidDerivative returns the derivative of [LogSigmoid] at each element,
// sigmoid(-x)/tau. Multiplied by the gates' gradient, it gives that of x.
func LogSigmoidDerivative(x *tensor.Tensor[float32], tau float64) *tensor.Tensor[float32] {
	return tempered(x, tau, func(x float64) float64 { return 1 / (1 + math.Exp(x)) })
}

// LogSigmoidBackward sets dx to dy times [LogSigmoidDerivative] at x, on the vector kernels and
// on up to so many workers. All are views of shape [T,C], and dx may be dy or x.
func LogSigmoidBackward(dx, dy, x *tensor.Tensor[float32], tau float64, workers int) error {
	if !legalTau(tau) {
		return fmt.Errorf("decay: %w: tau is %v, want a positive finite number", operand.ErrOption, tau)
	}
	kernel := neural.LogSigmoidBackward(simd.Fastest(), tau)
	return operand.InPackage("decay", rowwise.ApplyBackward(kernel, gradient{DX: dx, DY: dy, X: x}, workers))
}

func legalTau(tau float64) bool { return 0 < tau && tau <= math.MaxFloat64 }

// tempered returns f(x)/tau for each element, rounded once.
func tempered(x *tensor.Tensor[float32], tau float64, f func(float64) float64) *tensor.Tensor[float32] {
	if !legalTau(tau) {
		panic(fmt.Sprintf("decay: got tau %v, want a positive finite number", tau))
	}
	result := tensor.Convert[float32](x)
	values := result.Data()
	for i, v := range values {
		values[i] = float32(f(float64(v)) / tau)
	}
	return result
}
