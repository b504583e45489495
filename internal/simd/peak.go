package simd

// spinChains is enough independent sums to hide the latency of a multiply-add.
const spinChains = 12

// Spin runs multiply-adds on registers alone, as fast as the active set can, and
// returns the number of floating-point operations done.
func Spin(rounds int) (flops float64) {
	spin(rounds)
	return 2 * spinChains * float64(sets[active].lanes) * float64(rounds)
}

// spinSink keeps the compiler from discarding spinGo's sums.
var spinSink float32

func spinGo(rounds int) {
	x := spinSink*0 + 0.5
	a, b, c, d, e, f, g, h, i, j, k, l := x, x+1, x+2, x+3, x+4, x+5, x+6, x+7, x+8, x+9, x+10, x+11
	for range rounds {
		a, b, c, d, e, f = a*x+x, b*x+x, c*x+x, d*x+x, e*x+x, f*x+x
		g, h, i, j, k, l = g*x+x, h*x+x, i*x+x, j*x+x, k*x+x, l*x+x
	}
	spinSink = a + b + c + d + e + f + g + h + i + j + k + l
}
