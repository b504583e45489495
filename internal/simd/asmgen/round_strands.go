package main

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here round the inputs that strands.go multiplies by.

// onStrands returns the forms of a kernel that only strands need.
func onStrands(body func(*asm)) []extension {
	return []extension{
		{set: avx512, feature: "strandSums", body: body},
		{set: avx2, feature: "strandSums", body: body},
	}
}

// loadRound loads the inputs of a round into new registers.
func (a *asm) loadRound(from gpr) []vec {
	x := a.vecs(abi.RoundInputs / a.lanes)
	a.loadVectors(x, address{base: from}, f32, whole)
	return x
}

// foldStrands combines the values of each strand of a round by an operation. It returns the first of their
// registers, in which each lane then has the result for its own strand.
func (a *asm) foldStrands(o op, round []vec) vec {
	defer a.scope()()
	result, spare := round[0], a.vec()
	for _, v := range round[1:] {
		a.do(o, result, result, v)
	}
	for distance := a.lanes / 2; distance >= 1; distance /= 2 {
		if distance != otherHalf {
			a.swapLanes(spare, result, distance)
			a.do(o, result, result, spare)
		}
	}
	return result
}

// otherHalf is how many lanes lie between an input and one whose products go to the other half of a word.
const otherHalf = 2

// boundStrands describes simd.boundStrandsGo.
func boundStrands(a *asm) {
	const exponent = 0x7f800000
	toScale := a.splat(1.0 / abi.Int8Max)
	abs, exponentMask := a.splatBits(magnitude), a.splatBits(exponent)
	leastUnit := a.splat(0x1p-126) // A smaller one would have no exponent.

	// Subtracting the bits of a power of two from those of 2¹²⁷ gives the bits of its inverse.
	inverter := a.splat(0x1p127)

	timesArg := func(v vec, name string) {
		defer a.scope()()
		a.do(multiply, v, v, a.splatArg(name))
	}
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("x", []walker{dst, xs}, func() {
		from, to := a.copyOf(xs.row), a.copyOf(dst.row)
		a.countDown(a.arg("x_Cols"), abi.RoundInputs, func() {
			x := a.loadRound(from)

			// An input's peak is the least scale that keeps it within 127, and its pair within their limit.
			peaks, pairLimit := a.vecs(len(x)), a.vec()
			a.broadcastArg(pairLimit, a.slot("limits_pair"))
			for v, pairs := range peaks {
				release := a.scope()
				neighbours := a.vec()
				a.do(multiply, pairs, x[v], pairLimit)
				a.swapLanes(neighbours, pairs, 1)
				a.do(add, pairs, pairs, neighbours)
				a.do(and, pairs, pairs, abs)
				a.do(and, x[v], x[v], abs)
				singles := neighbours
				a.do(multiply, singles, toScale, x[v])
				a.do(maxInt, peaks[v], pairs, singles) // Compared as integers, a NaN is larger than any number.
				release()
			}
			peak := a.foldStrands(maxInt, peaks)

			// The unit is a power of two near the peak. In that unit the squares neither overflow nor vanish.
			unit, squares := a.vec(), a.vecs(len(x))
			inverse := pairLimit // That register is free now.
			a.do(and, unit, peak, exponentMask)
			a.do(maximum, unit, unit, leastUnit)
			a.do(subtractInt, inverse, inverter, unit)
			for v := range x {
				a.do(multiply, x[v], x[v], inverse)
				a.do(multiply, squares[v], x[v], x[v])
			}
			sum, norm := a.foldStrands(add, x), a.foldStrands(add, squares)
			a.x86().squareRoot(norm)
			timesArg(sum, "limits_sum")
			timesArg(norm, "limits_norm")

			bound := inverse // That register is free again.
			a.do(minimum, bound, sum, norm)
			a.do(multiply, bound, bound, unit)
			a.do(maxInt, bound, bound, peak)
			for v := range x {
				a.store(address{base: to, offset: v * a.lanes * floatSize}, bound, f32, whole)
			}
			a.addConst(from, abi.RoundInputs*floatSize)
			a.addConst(to, abi.RoundInputs*floatSize)
		})
	})
}

// roundStrands describes simd.roundStrandsGo.
func roundStrands(a *asm) {
	one, shifter, lowHalf := a.splat(1), a.splat(abi.Shifter), a.splatBits(0xffff)
	toGroupScale, minScale := a.splat(1.0/abi.LargestStrandFactor), a.splat(abi.Int8MinScale)
	negatedZero := a.splatArg("negatedZero")

	// storeHalves stores a word with the low 16 bits of each strand's lanes.
	storeHalves := func(at address, v vec) {
		defer a.scope()()
		high := a.vec()
		a.swapLanes(high, v, otherHalf)
		a.shiftLanes(high, high, 16)
		a.do(and, v, v, lowHalf)
		a.do(xor, v, v, high)
		a.store(at, v, f32, single)
	}
	dst, xs, bounds := a.walk("dst", f32), a.walk("x", f32), a.walk("bounds", f32)
	a.eachRow("x", []walker{dst, xs, bounds}, func() {
		col, head := a.counter(), a.copyOf(dst.row)
		a.repeat("groups", func() {
			scale := a.scaleOfGroup(bounds.row, col, toGroupScale, minScale)
			inverseScale := a.vec()
			a.do(divide, inverseScale, one, scale)

			a.countDown(a.arg("groupInputs"), abi.RoundInputs, func() {
				// A strand's factor is how many times the group's scale it takes to reach its bound.
				factor := a.loaded(indexed(bounds.row, col, floatSize), strip{extent: whole})
				inverse := a.vec()
				a.do(multiply, factor, factor, inverseScale)
				a.x86().roundUp(factor)
				a.do(maximum, factor, factor, one)
				a.do(divide, inverse, inverseScale, factor)
				a.do(add, factor, factor, shifter)
				storeHalves(inHead(head, abi.StrandFactors), factor)
				a.store(inHead(head, abi.GroupScale), scale, f32, single)

				levels, spare := a.vecs(abi.RoundInputs/a.lanes), a.vec()
				for _, level := range levels {
					a.move(level, shifter)
					a.doAt(fma, level, inverse, indexed(xs.row, col, floatSize), whole)
					a.move(spare, level) // Storing overwrites the register.
					a.storeLowBytes(indexed(dst.row, col, 1), spare)
					a.addConst(col, a.lanes)
				}

				// The shifter's low 16 bits are 0, so it drops out of the halves.
				correction := a.foldStrands(addInt, levels)
				a.do(multiplyInt, correction, correction, negatedZero)
				storeHalves(inHead(head, abi.GroupCorrection), correction)
				a.addConst(head, abi.GroupHeadWords*floatSize)
			})
		})
	})
}
