package neural

import (
	"math"

	"github.com/linattn/linattn/internal/simd"
)

// This file has the activations that few models use. They have no kernels, and work in float64.

// formulas return an activation's value and its derivative.
var formulas = [activationCount]func(x float64) (y, slope float64){
	ReLU:       relu,
	ELUPlusOne: eluPlusOne,
	GELU:       gelu,
	GELUByTanh: geluByTanh,
	PowLU:      powLU,
	Tanh:       tanh,
}

func (a Activation) applyFormula(dst, x simd.Mat) {
	for i := range x.Rows {
		for j, element := range x.Row(i) {
			y, _ := formulas[a](float64(element))
			dst.Row(i)[j] = float32(y)
		}
	}
}

func (a Activation) slopeByFormula(dst, x simd.Mat) {
	for i := range x.Rows {
		for j, element := range x.Row(i) {
			_, slope := formulas[a](float64(element))
			dst.Row(i)[j] = float32(slope)
		}
	}
}

func relu(x float64) (y, slope float64) {
	if x <= 0 {
		return 0, 0
	}
	return x, 1
}

func eluPlusOne(x float64) (y, slope float64) {
	if x > 0 {
		return x + 1, 1
	}
	y = math.Exp(x)
	return y, y
}

func gelu(x float64) (y, slope float64) {
	share := math.Erfc(-x/math.Sqrt2) / 2
	density := math.Exp(-x*x/2) / (math.Sqrt2 * math.SqrtPi)
	return x * share, share + x*density
}

// geluByTanh writes (1 + tanh(u))/2 as sigmoid(2u), which does not cancel far below 0.
func geluByTanh(x float64) (y, slope float64) {
	const factor, cubic = 2 * math.Sqrt2 / math.SqrtPi, 0.044715
	share := logistic(factor * (x + cubic*x*x*x))
	density := share * (1 - share) * factor * (1 + 3*cubic*x*x)
	return x * share, share + x*density
}

func powLU(x float64) (y, slope float64) {
	share := logistic(x)
	if x <= 0 {
		return x * share, share * (1 + x*(1-share))
	}
	root := math.Sqrt(x)
	power := 3 / (root + 1)
	powerSlope := -power / (2 * root * (root + 1))
	y = math.Pow(x, power) * share
	return y, y * (power/x + powerSlope*math.Log(x) + 1 - share)
}

func tanh(x float64) (y, slope float64) {
	y = math.Tanh(x)
	return y, 1 - y*y
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
