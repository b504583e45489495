package main

import "github.com/linattn/linattn/internal/simd/abi"

// An activationInput is what an activation works from, for one vector of its input.
type activationInput struct {
	exponential
	one vec
	x   vec // The input, which the activation replaces with its result.
	h   vec // exp(-|x|/2). Its square is the exponential that cannot overflow.
}

// activation stores a function of each element of the argument x in the argument dst.
func (a *asm) activation(function func(in activationInput)) {
	a.prepareTail("dst", f32)
	e := a.exponential()
	one := a.splat(1)
	minusHalf := a.splat(-0.5)
	abs := a.splatBits(magnitude)
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("dst", []walker{dst, xs}, func() {
		a.eachStrip("dst", nil, func(s strip) {
			defer a.scope()()
			x := a.loaded(a.in(xs.row, s, 0, f32), s)
			h := a.vec()
			a.do(and, h, x, abs)
			a.do(multiply, h, h, minusHalf)

			release := a.scope()
			power := e.split(h)
			a.do(fma, power, power, h)
			a.move(h, power)
			release()

			function(activationInput{exponential: e, one: one, x: x, h: h})
			a.store(a.in(dst.row, s, 0, f32), x, f32, s.extent)
		})
	})
}

// sigmoid describes dst = 1/(1 + exp(-x)).
func sigmoid(a *asm) {
	a.logistic(func(in activationInput, n, _ vec) { a.move(in.x, n) })
}

// silu describes dst = x·sigmoid(x).
func silu(a *asm) {
	a.logistic(func(in activationInput, n, spare vec) {
		// Without a floor, -Inf times 0 would be NaN.
		a.do(maximum, in.x, in.entry(spare, abi.SiLUFloor), in.x)
		a.do(multiply, in.x, in.x, n)
	})
}

// logistic describes some factor times the sigmoid, which is n²/(1 + h²), where n is 1 for a
// positive x and h otherwise. start leaves that factor times n in x. Multiplying by n in two
// stages keeps x·h² from vanishing where h² alone would.
func (a *asm) logistic(start func(in activationInput, n, spare vec)) {
	a.activation(func(in activationInput) {
		n, denominator := a.vec(), a.vec()
		a.move(n, in.one)
		a.keepWhereGreater(n, in.x, in.zero)
		a.do(maximum, n, n, in.h)
		start(in, n, denominator)
		a.move(denominator, in.one)
		a.do(fma, denominator, in.h, in.h)
		a.do(multiply, in.x, in.x, n)
		a.do(divide, in.x, in.x, denominator)
	})
}

// softplus describes dst = max(x, 0) + log(1 + h²). That logarithm is 2·atanh(s), where
// 2s = h²/(1 + h²/2), and a short series in (2s)² gives it.
func softplus(a *asm) {
	a.activation(func(in activationInput) {
		denominator, half := a.vec(), a.splat(0.5)
		a.do(multiply, in.h, in.h, in.h)
		a.move(denominator, in.one)
		a.do(fma, denominator, in.h, half)

		twoS, squared := in.h, denominator
		a.do(divide, twoS, in.h, denominator)
		a.do(multiply, squared, twoS, twoS)
		series, _ := in.horner(squared, abi.LogSeries, abi.ExpSeries, a.vec(), half)
		a.do(maximum, in.x, in.zero, in.x)
		a.do(fma, in.x, twoS, series)
	})
}
