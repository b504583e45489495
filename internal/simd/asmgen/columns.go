package main

import "github.com/linattn/linattn/internal/simd/abi"

// roundColumns describes simd.roundColumnsGo. Each lane has a column to itself.
func roundColumns(a *asm) {
	col := a.counter()
	a.countBy(col, a.lanes, "x_Cols", func() {
		words, scales, x := a.pointer("words", "", col), a.pointer("scales", "", col), a.pointer("x", "", col)
		a.repeat("scales_Rows", func() {
			scale := a.signedScale(x)
			if a.unsignedBytes {
				a.limitStrandNorms(scale, x)
			}
			a.store(address{base: scales}, scale, f32, whole)
			a.addConst(scales, panelRowBytes)
			a.findCodes(words, x, a.inverseOf(scale))
		})
	})
}

// inPanel returns the address of a vector, so many rows of a panel below a register.
func inPanel(p gpr, row int) address { return address{base: p, offset: row * panelRowBytes} }

// eachRoundOfGroup runs body for each round of a group's rows, and moves the register x down past them.
func (a *asm) eachRoundOfGroup(x gpr, body func()) {
	defer a.scope()()
	a.countDown(a.arg("groupInputs"), abi.RoundInputs, func() {
		body()
		a.addConst(x, abi.RoundInputs*panelRowBytes)
	})
}

// inverseOf returns a new register with 1/x.
func (a *asm) inverseOf(x vec) vec {
	inverse := a.splat(1)
	a.do(divide, inverse, inverse, x)
	return inverse
}

// signedScale returns a new register with the scale that puts a group's largest weight at level -reach.
// It compares as integers, where a NaN's magnitude is larger than any number's.
func (a *asm) signedScale(group gpr) vec {
	largest := a.splatBits(0)
	defer a.scope()()
	highest, abs, weight := a.splatBits(0), a.splatBits(magnitude), a.vec()
	x := a.copyOf(group)
	a.eachRoundOfGroup(x, func() {
		for k := range abi.RoundInputs {
			a.load(weight, inPanel(x, k), f32, whole)
			a.do(maxInt, highest, highest, weight)
			a.do(and, weight, weight, abs)
			a.do(maxInt, largest, largest, weight)
		}
	})

	// The difference has its sign bit set unless the largest weight is positive. The scale has the other sign.
	sign := highest // That register is not needed after this.
	signs := a.splatBits(signBit)
	a.do(subtractInt, sign, highest, largest)
	a.do(xor, sign, sign, signs)
	a.do(and, sign, sign, signs)

	scale := largest
	a.do(divide, scale, largest, a.splatArg("f_reach"))
	a.do(maxInt, scale, scale, a.splat(abi.Int8MinScale))
	a.do(xor, scale, scale, sign)
	return scale
}

// limitStrandNorms grows a group's scale until the norm of each strand's levels is within the limit.
func (a *asm) limitStrandNorms(scale vec, group gpr) {
	defer a.scope()()
	inverse, largest, level := a.inverseOf(scale), a.splatBits(0), a.vec()
	x := a.copyOf(group)
	a.eachRoundOfGroup(x, func() {
		squares := a.zeros(1, 2)[0]
		for k := range abi.RoundInputs {
			a.doAt(multiply, level, inverse, inPanel(x, k), whole)
			strand := k % 4 / otherHalf
			a.do(fma, squares[strand], level, level)
		}
		for _, sum := range squares {
			a.do(maxInt, largest, largest, sum)
		}
	})
	growth := largest
	a.x86().squareRoot(growth)
	a.do(multiply, growth, growth, a.splatArg("f_inverseNorm"))
	a.do(maximum, growth, growth, a.splat(1))
	a.do(multiply, scale, scale, growth)
}

// findCodes stores the words of a group's codes, and moves both registers down past the group.
func (a *asm) findCodes(words, x gpr, inverseScale vec) {
	defer a.scope()()
	cubic := []vec{a.splatArg("f_c3"), a.splatArg("f_c2"), a.splatArg("f_c1"), a.splatArg("f_c0")}
	lastCode, shifter := a.splatArg("f_lastCode"), a.splat(abi.Shifter)
	level, code, next, word := a.vec(), a.vec(), a.vec(), a.vec()

	a.countDown(a.arg("groupInputs"), 4, func() {
		a.constant(word, 0)
		for k := range 4 {
			a.doAt(multiply, level, inverseScale, inPanel(x, k), whole)
			a.move(code, cubic[0])
			for _, coefficient := range cubic[1:] {
				a.move(next, coefficient)
				a.do(fma, next, code, level)
				code, next = next, code
			}
			a.do(minimum, code, code, lastCode)
			a.do(add, code, code, shifter)
			a.do(subtractInt, code, code, shifter)
			if k > 0 {
				a.shiftLanes(code, code, 8*k)
			}
			a.do(xor, word, word, code)
		}
		a.store(address{base: words}, word, f32, whole)
		a.addConst(words, panelRowBytes)
		a.addConst(x, 4*panelRowBytes)
	})
}
