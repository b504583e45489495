package main

import "github.com/linattn/linattn/internal/simd/abi"

// exp describes dst = exp(min(x, 0)).
func exp(a *asm) {
	a.prepareTail("x", f32)
	e := a.exponential()
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("x", []walker{dst, xs}, func() {
		a.eachStrip("x", nil, func(s strip) {
			defer a.scope()()
			x := a.loaded(a.in(xs.row, s, 0, f32), s)
			a.store(a.in(dst.row, s, 0, f32), e.of(x), f32, s.extent)
		})
	})
}

// decays describes the same exponential, and adds the sum of the rows of x to the row sums.
func decays(a *asm) {
	a.prepareTail("x", f32)
	e := a.exponential()
	a.eachStrip("x", rowWidths, func(s strip) {
		a.sumDown("sums", s, func(sums []vec) {
			a.downStrip(s, []string{"x", "dst"}, func(v int, at []address) {
				x := a.loaded(at[0], s)
				a.do(add, sums[v], sums[v], x)
				a.store(at[1], e.of(x), f32, s.extent)
			})
		})
	})
}

// expParts describes the same exponential of one row, as three rows of dst: a power of two, the rest, and their sum.
func expParts(a *asm) {
	e := a.rowExponential()
	e.each(func(s strip, x vec) {
		power := e.split(x)
		a.do(multiply, x, x, power)
		e.store(0, power, s)
		e.store(1, x, s)
		a.do(add, x, x, power)
		e.store(2, x, s)
	})
}

// takeDecay describes simd.TakeDecay, which turns a pending log decay into the factor to apply now.
func takeDecay(a *asm) {
	e := a.rowExponential()
	minusOne := a.splat(-1)
	sumKept := a.splat(0)
	e.each(func(s strip, x vec) {
		// A faint decay is kept for later, and taken out of x. Row 1 gets 1 - kept.
		kept := a.vec()
		release := a.scope()
		spare := a.vec()
		a.do(minimum, kept, e.zero, x)
		a.keepWhereGreater(kept, x, e.entry(spare, abi.ExpFaint))
		a.do(add, sumKept, sumKept, kept)
		a.do(fma, x, kept, minusOne)
		a.do(add, spare, kept, minusOne)
		a.do(multiply, spare, spare, minusOne)
		e.store(1, spare, s)
		release()

		// Row 0 gets the exponential of what is due.
		power := e.split(x)
		decay := a.vec()
		a.do(multiply, x, x, power)
		a.do(add, decay, power, x)
		e.store(0, decay, s)

		// What that sum lost to rounding stays pending too.
		lost := power
		a.do(fma, lost, decay, minusOne)
		a.do(add, lost, lost, x)
		a.do(add, kept, kept, lost)
		a.store(a.in(e.xs, s, 0, f32), kept, f32, s.extent)
	})
	a.addTotal(a.arg("sum"), []vec{sumKept})
}

// An exponential holds the address of the argument table, and those of its constants that stay
// in registers. Package abi says what each is.
type exponential struct {
	a     *asm
	table gpr

	zero, floor, log2e, unshifter, ln2High, ln2Low vec
}

func (a *asm) exponential() exponential {
	e := exponential{a: a, table: a.arg("table"), zero: a.splat(0)}
	e.floor = e.entry(a.vec(), abi.ExpFloor)
	e.log2e = e.entry(a.vec(), abi.ExpLog2e)
	e.unshifter = e.entry(a.vec(), abi.ExpUnshifter)
	e.ln2High = e.entry(a.vec(), abi.ExpLn2High)
	e.ln2Low = e.entry(a.vec(), abi.ExpLn2Low)
	return e
}

// entry puts constant i of the table in every lane of dst, and returns dst.
func (e exponential) entry(dst vec, i int) vec {
	e.a.broadcast(dst, address{base: e.table, offset: floatSize * i})
	return dst
}

// of returns a new register with exp(min(x, 0)), and overwrites x.
func (e exponential) of(x vec) vec {
	power := e.split(x)
	e.a.do(fma, power, power, x)
	return power
}

// split returns a new register with a power of two, or zero. It changes x so that power·(1 + x)
// is the exponential of what x was, clamped to 1.
func (e exponential) split(x vec) (power vec) {
	const fractionBits = 23
	a := e.a
	power = e.entry(a.vec(), abi.ExpShifter)
	defer a.scope()()
	a.do(minimum, x, e.zero, x)
	a.do(maximum, x, e.floor, x)

	// n is x/ln 2 rounded to an integer, and the power is 2ⁿ.
	n := a.vec()
	a.do(fma, power, x, e.log2e)
	a.do(add, n, power, e.unshifter)
	a.shiftLanes(power, power, fractionBits)

	// x becomes r = x - n·ln 2, and then exp(r) - 1 = r + r²·series(r).
	a.do(fma, x, n, e.ln2High)
	a.do(fma, x, n, e.ln2Low)
	series, square := e.horner(x, abi.ExpSeries, abi.ExpTableLen, a.vec(), n)
	a.do(multiply, square, x, x)
	a.do(fma, x, square, series)
	return power
}

// horner evaluates at x the polynomial whose coefficients lie from first up to end in the table.
// It works in the two registers that it is given, and says which one ends up with the value.
func (e exponential) horner(x vec, first, end int, sum, spare vec) (value, free vec) {
	e.entry(sum, first)
	for i := first + 1; i < end; i++ {
		e.a.do(fma, e.entry(spare, i), sum, x)
		sum, spare = spare, sum
	}
	return sum, spare
}

// A rowExponential goes along the row argument x, and writes up to three rows of the argument dst.
type rowExponential struct {
	exponential
	xs  gpr
	dst cursor
}

func (a *asm) rowExponential() rowExponential {
	a.prepareTail("x", f32)
	return rowExponential{exponential: a.exponential(), xs: a.arg("x_p"), dst: a.cursor("dst", "", "", 3)}
}

// each runs body for each vector of x.
func (e rowExponential) each(body func(s strip, x vec)) {
	a := e.a
	a.eachStrip("x", nil, func(s strip) {
		defer a.scope()()
		body(s, a.loaded(a.in(e.xs, s, 0, f32), s))
		e.dst.right(s.cols)
	})
}

// store writes v to a row of dst, in the columns that [rowExponential.each] has reached.
func (e rowExponential) store(row int, v vec, s strip) {
	e.a.store(e.dst.at(row, 0), v, f32, s.extent)
}
