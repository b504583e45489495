package simd

// Spin runs multiply-adds on registers alone, as fast as the set can, and
// returns the number of floating-point operations done. The kernel counts them
// itself, in float32, which is exact if rounds is a power of two up to 2²⁴.
func (set Set) Spin(rounds int) (flops float64) {
	var count float32
	set.spin(rounds, &count)
	return 2 * float64(count)
}

// spinGo has enough independent sums to hide the latency of a multiply-add. They
// start apart, or the compiler would merge them.
func spinGo(rounds int, count *float32) {
	x := one
	a, b, c, d, e, f := x, -x, 2*x, -2*x, 3*x, -3*x
	g, h, i, j, k, l := 4*x, -4*x, 5*x, -5*x, 6*x, -6*x
	for range rounds {
		a, b, c, d, e, f = a*x+x, b*x+x, c*x+x, d*x+x, e*x+x, f*x+x
		g, h, i, j, k, l = g*x+x, h*x+x, i*x+x, j*x+x, k*x+x, l*x+x
	}
	*count += a + b + c + d + e + f + g + h + i + j + k + l
}
