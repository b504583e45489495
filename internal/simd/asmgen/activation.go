package main

import "github.com/linattn/linattn/internal/simd/abi"

// activation stores a function of each element of x in dst. body gets h = exp(-|x|/2),
// whose square is the exponential that cannot overflow, and leaves its result in x.
func (a *asm) activation(body func(e exponential, one, x, h vec)) {
	a.prepareTail("dst", f32)
	e, one, minusHalf, abs := a.exponential(), a.splat(1), a.splat(-0.5), a.splatBits(magnitude)
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("dst", []walker{dst, xs}, func() {
		a.eachStrip("dst", nil, func(s strip) {
			defer a.scope()()
			x, h := a.loaded(a.in(xs.row, s, 0, f32), s), a.vec()
			a.do(and, h, x, abs)
			a.do(multiply, h, h, minusHalf)
			release := a.scope()
			power := e.split(h)
			a.do(fma, power, power, h)
			a.move(h, power)
			release()
			body(e, one, x, h)
			a.store(a.in(dst.row, s, 0, f32), x, f32, s.extent)
		})
	})
}

// logistic describes the sigmoid n²/(1 + h²), where n is 1 for a positive x and h
// otherwise, or x times that. Multiplying by n twice lets x·h² be smaller than h² can.
func logistic(timesX bool) func(*asm) {
	return func(a *asm) {
		a.activation(func(e exponential, one, x, h vec) {
			n, denominator := a.vec(), a.vec()
			a.move(n, one)
			a.keepWhereGreater(n, x, e.zero)
			a.do(maximum, n, n, h)
			if timesX {
				a.do(maximum, x, e.entry(denominator, abi.SiLUFloor), x) // -Inf times 0 would be NaN
				a.do(multiply, x, x, n)
			} else {
				a.move(x, n)
			}
			a.move(denominator, one)
			a.do(fma, denominator, h, h)
			a.do(multiply, x, x, n)
			a.do(divide, x, x, denominator)
		})
	}
}

// softplus describes max(x, 0) + log(1 + h²). That logarithm is 2·atanh(s), where
// 2s = h²/(1 + h²/2).
func softplus(a *asm) {
	a.activation(func(e exponential, one, x, h vec) {
		square, spare := a.vec(), a.splat(0.5)
		a.do(multiply, h, h, h)
		a.move(square, one)
		a.do(fma, square, h, spare)
		a.do(divide, h, h, square)
		a.do(multiply, square, h, h)
		series, _ := e.horner(square, abi.LogSeries, abi.ExpSeries, a.vec(), spare)
		a.do(maximum, x, e.zero, x)
		a.do(fma, x, h, series)
	})
}
