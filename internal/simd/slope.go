package simd

import "math"

// Rectify sets dst = max(x, 0). NaN stays NaN, and dst may be x.
func (set Set) Rectify(dst, x Mat) { set.rectify(dst, x) }

func rectifyGo(dst, x Mat) { mapGo(dst, x, func(x float32) float32 { return max(x, 0) }) }

// SigmoidSlope sets dst to the derivative of [Set.Sigmoid] at x. NaN stays NaN, and dst may be x.
func (set Set) SigmoidSlope(dst, x Mat) { set.sigmoidSlope(dst, x, &expConstants) }

func sigmoidSlopeGo(dst, x Mat, _ *expTable) {
	mapGo(dst, x, func(x float32) float32 { return float32(wideSigmoidSlope(float64(x))) })
}

func wideSigmoidSlope(x float64) float64 {
	small := math.Exp(-math.Abs(x))
	return small / ((1 + small) * (1 + small))
}

// SiLUSlope sets dst to the derivative of [Set.SiLU] at x. NaN stays NaN, and dst may be x.
func (set Set) SiLUSlope(dst, x Mat) { set.siluSlope(dst, x, &expConstants) }

func siluSlopeGo(dst, x Mat, _ *expTable) {
	mapGo(dst, x, func(x float32) float32 {
		finite := float64(min(max(x, -math.MaxFloat32), math.MaxFloat32))
		return float32(1/(1+math.Exp(-finite)) + finite*wideSigmoidSlope(finite))
	})
}
