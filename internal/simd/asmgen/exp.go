package main

import "github.com/linattn/linattn/internal/simd/abi"

func exp(a *asm) {
	e := a.rowExponential()
	e.each(func(s strip, x vec) {
		power := e.split(x)
		a.do(fma, power, power, x)
		e.store(0, power, s)
	})
}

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

func takeDecay(a *asm) {
	e, minusOne, sum := a.rowExponential(), a.splat(-1), a.splat(0)
	e.each(func(s strip, x vec) {
		kept := a.vec()
		release := a.scope()
		limit := a.vec()
		a.do(minimum, kept, e.zero, x)
		a.keepWhereGreater(kept, x, e.entry(limit, abi.ExpFaint))
		a.do(add, sum, sum, kept)
		a.do(fma, x, kept, minusOne)
		a.do(add, limit, kept, minusOne)
		a.do(multiply, limit, limit, minusOne)
		e.store(1, limit, s)
		release()

		power, decay := e.split(x), a.vec()
		a.do(multiply, x, x, power)
		a.do(add, decay, power, x)
		e.store(0, decay, s)
		a.do(fma, power, decay, minusOne)
		a.do(add, power, power, x)
		a.do(add, kept, kept, power)
		a.store(a.in(e.xs, s, 0, f32), kept, f32, s.extent)
	})
	a.addTotal(a.arg("sum"), []vec{sum})
}

// An exponential holds the constants that the kernels keep in registers.
type exponential struct {
	a                                              *asm
	table                                          gpr
	zero, floor, log2e, unshifter, ln2High, ln2Low vec
}

func (a *asm) exponential() exponential {
	e := exponential{a: a, table: a.arg("table"), zero: a.splat(0)}
	e.floor, e.log2e = e.entry(a.vec(), abi.ExpFloor), e.entry(a.vec(), abi.ExpLog2e)
	e.unshifter = e.entry(a.vec(), abi.ExpUnshifter)
	e.ln2High, e.ln2Low = e.entry(a.vec(), abi.ExpLn2High), e.entry(a.vec(), abi.ExpLn2Low)
	return e
}

// A rowExponential goes along the row x, and writes up to three rows of dst.
type rowExponential struct {
	exponential
	xs  gpr
	dst cursor
}

func (a *asm) rowExponential() rowExponential {
	a.prepareTail("x", f32)
	return rowExponential{a.exponential(), a.arg("x_p"), a.cursor("dst", "", "", 3)}
}

func (e exponential) entry(dst vec, i int) vec {
	e.a.broadcast(dst, address{base: e.table, offset: 4 * i})
	return dst
}

// each runs body for each vector of the argument x.
func (e rowExponential) each(body func(s strip, x vec)) {
	e.a.eachStrip("x", nil, func(s strip) {
		defer e.a.scope()()
		body(s, e.a.loaded(e.a.in(e.xs, s, 0, f32), s))
		e.dst.right(s.cols)
	})
}

func (e rowExponential) store(row int, v vec, s strip) { e.a.store(e.dst.at(row, 0), v, f32, s.extent) }

// split returns a power of two, or zero, and changes x so that power·(1 + x) is
// the exponential of what it was, clamped to 1.
func (e exponential) split(x vec) (power vec) {
	a := e.a
	power = e.entry(a.vec(), abi.ExpShifter)
	defer a.scope()()
	n := a.vec()
	a.do(minimum, x, e.zero, x)
	a.do(maximum, x, e.floor, x)
	a.do(fma, power, x, e.log2e)
	a.do(add, n, power, e.unshifter)
	a.shiftLanes(power, power, 23)
	a.do(fma, x, n, e.ln2High)
	a.do(fma, x, n, e.ln2Low)

	series, next := e.horner(x, abi.ExpSeries, abi.ExpTableLen, a.vec(), n)
	a.do(multiply, next, x, x)
	a.do(fma, x, next, series)
	return power
}

// horner evaluates the polynomial whose coefficients lie from first up to end in the
// table. It works in two registers, and returns the one with the value first.
func (e exponential) horner(x vec, first, end int, sum, spare vec) (vec, vec) {
	e.entry(sum, first)
	for i := first + 1; i < end; i++ {
		e.a.do(fma, e.entry(spare, i), sum, x)
		sum, spare = spare, sum
	}
	return sum, spare
}
