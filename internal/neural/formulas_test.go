package neural_test

import (
	"math"
	"testing"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/internal/work/rowwise"
)

var rarerActivations = map[neural.Activation]func(float64) float64{
	neural.ReLU:       func(x float64) float64 { return max(x, 0) },
	neural.LogSigmoid: func(x float64) float64 { return math.Log(sigmoid(x)) },
	neural.ELUPlusOne: func(x float64) float64 { return max(x, 0) + math.Exp(min(x, 0)) },
	neural.GELU:       func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 },
	neural.GELUByTanh: func(x float64) float64 {
		return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
	},
	neural.PowLU: func(x float64) float64 {
		if x > 0 {
			return math.Pow(x, 3/(math.Sqrt(x)+1)) * sigmoid(x)
		}
		return silu(x)
	},
}

func TestRarerActivationsAndTheirSlopes(t *testing.T) {
	x := normal(1, 9, 37)
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for activation, f := range rarerActivations {
			y, slopes := filled(0, x.Shape()...), filled(1, x.Shape()...)
			rowwise.Run(set, activation.On(set), view(y), view(x), simd.View{}, 0)
			rowwise.Backward(set, activation.On(set), gradient{DX: view(slopes), DY: view(slopes), X: view(x)}, 0)
			requireRows(t, y, func(i, j int) float64 { return f(at(x, i, j)) })
			requireRows(t, slopes, func(i, j int) float64 { return derivative(f, at(x, i, j)) })
		}
	})
}
