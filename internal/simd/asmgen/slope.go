package main

import "github.com/linattn/linattn/internal/simd/abi"

// rectify describes dst = max(x, 0).
func rectify(a *asm) {
	a.prepareTail("dst", f32)
	zero := a.splat(0)
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("dst", []walker{dst, xs}, func() {
		a.eachVector(func(s strip, v int) {
			x := a.loaded(a.in(xs.row, s, v, f32), s)
			a.do(maximum, x, zero, x)
			a.store(a.in(dst.row, s, v, f32), x, f32, s.extent)
		})
	})
}

// sigmoidSlope describes the derivative of the sigmoid, which is (h/(1 + h²))².
func sigmoidSlope(a *asm) {
	a.activation(func(in activationInput) {
		a.move(in.x, in.one)
		a.do(fma, in.x, in.h, in.h)
		a.do(divide, in.x, in.h, in.x)
		a.do(multiply, in.x, in.x, in.x)
	})
}

// siluSlope describes the derivative of SiLU. With d = 1 + h², and n as in [asm.logistic], that
// is (n² + x·h²/d)/d.
func siluSlope(a *asm) {
	a.activation(func(in activationInput) {
		n, d := a.vec(), a.vec()

		// Without bounds, an infinite x times an h of 0 would be NaN.
		a.do(maximum, in.x, in.entry(d, abi.SiLUFloor), in.x)
		a.do(multiply, d, d, d)
		a.do(minimum, in.x, d, in.x)

		a.move(n, in.one)
		a.keepWhereGreater(n, in.x, in.zero)
		a.do(maximum, n, n, in.h)
		a.move(d, in.one)
		a.do(fma, d, in.h, in.h)

		a.do(multiply, in.x, in.x, in.h)
		a.do(multiply, in.x, in.x, in.h)
		a.do(divide, in.x, in.x, d)
		a.do(fma, in.x, n, n)
		a.do(divide, in.x, in.x, d)
	})
}
