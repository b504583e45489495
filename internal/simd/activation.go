package simd

import "math"

// The kernels here set dst to a function of each element of x, to a few units in the last place
// at any magnitude. NaN stays NaN, and dst may be x.

// Sigmoid is 1/(1 + exp(-x)).
func (set Set) Sigmoid(dst, x Mat) { set.sigmoid(dst, x, &expConstants) }

func sigmoidGo(dst, x Mat, _ *expTable) {
	mapGo(dst, x, func(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) })
}

// SiLU is x times its sigmoid.
func (set Set) SiLU(dst, x Mat) { set.silu(dst, x, &expConstants) }

func siluGo(dst, x Mat, _ *expTable) {
	mapGo(dst, x, func(x float32) float32 {
		// Without a floor, -Inf would give NaN.
		floored := max(x, -math.MaxFloat32)
		return float32(float64(floored) / (1 + math.Exp(-float64(x))))
	})
}

// Softplus is log(1 + exp(x)).
func (set Set) Softplus(dst, x Mat) { set.softplus(dst, x, &expConstants) }

func softplusGo(dst, x Mat, _ *expTable) {
	mapGo(dst, x, func(x float32) float32 { return float32(WideSoftplus(float64(x))) })
}

// WideSoftplus is [Softplus] of one number, in float64.
func WideSoftplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
