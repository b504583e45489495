package main

import "github.com/linattn/linattn/internal/simd/abi"

// roundToBytes describes simd.roundToBytesGo.
func roundToBytes(a *asm) {
	one, shifter := a.splat(1), a.splat(abi.Shifter)
	toScale, minScale := a.splat(1.0/abi.Int8Max), a.splat(abi.Int8MinScale)
	lowFactor, lowMask, highFactor := a.splatArg("c_lowFactor"), a.splatArg("c_lowMask"), a.splatArg("c_highFactor")

	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("x", []walker{dst, xs}, func() {
		col, head := a.counter(), a.copyOf(dst.row)
		a.repeat("groups", func() {
			scale := a.scaleOfGroup(xs.row, col, toScale, minScale)
			a.store(inHead(head, abi.GroupScale), scale, f32, single)

			inverse, sum := a.vec(), a.splatBits(0)
			a.do(divide, inverse, one, scale)
			a.countDown(a.arg("groupInputs"), a.lanes, func() {
				level := a.vec()
				a.move(level, shifter)
				a.doAt(fma, level, inverse, indexed(xs.row, col, floatSize), whole)
				a.do(addInt, sum, sum, level)
				a.do(subtractInt, sum, sum, shifter)
				a.storeLowBytes(indexed(dst.row, col, 1), level)
				a.addConst(col, a.lanes)
			})

			// This computes simd.correction.word in the first lane.
			lowSum, highSum := a.foldStrands(addInt, []vec{sum}), a.vec()
			a.swapLanes(highSum, lowSum, otherHalf)
			low, high := a.vec(), a.vec()
			a.do(multiplyInt, low, lowSum, lowFactor)
			a.do(and, low, low, lowMask)
			a.do(multiplyInt, high, highSum, highFactor)
			a.do(addInt, low, low, high)
			a.store(inHead(head, abi.GroupCorrection), low, f32, single)

			a.do(addInt, sum, lowSum, highSum)
			a.intToFloat(sum)
			a.do(multiply, sum, sum, scale)
			a.store(inHead(head, abi.GroupSum), sum, f32, single)
			a.addConst(head, abi.GroupHeadWords*floatSize)
		})
	})
}

// inHead returns the address of a word of a head. The register is as far into the row as the head is into the heads.
func inHead(head gpr, word int) address {
	return address{base: head, offset: (abi.SlabWords + word) * floatSize}
}

// scaleOfGroup returns a new register with the scale of the group that starts at a column of a row, in every lane.
// That is the group's largest magnitude times a factor, or minScale if that is more. Compared as integers, a NaN
// is larger than any number, so it reaches the scale.
func (a *asm) scaleOfGroup(row, col gpr, factor, minScale vec) vec {
	scale := a.vec()
	defer a.scope()()
	from, abs, x := a.gpr(), a.splatBits(magnitude), a.vec()
	a.lea(from, indexed(row, col, floatSize))
	a.constant(scale, 0)
	a.countDown(a.arg("groupInputs"), a.lanes, func() {
		a.doAt(and, x, abs, address{base: from}, whole)
		a.do(maxInt, scale, scale, x)
		a.addConst(from, a.lanes*floatSize)
	})
	a.spread(maxInt, scale, x)
	a.do(multiply, scale, scale, factor)
	a.do(maxInt, scale, scale, minScale)
	return scale
}

// rotate describes the Walsh-Hadamard transform of each run of a row of x, times the row of factors. Row d
// of the signs is -1 in the lanes whose number has bit d, and 1 in the others.
func rotate(a *asm) {
	signs := map[int]vec{}
	row := a.walk("signs", f32)
	for distance := 1; distance < a.lanes; distance *= 2 {
		signs[distance] = a.loaded(address{base: row.row}, strip{extent: whole})
		a.nextRow(row)
	}
	dst, xs, factors := a.walk("dst", f32), a.walk("x", f32), a.arg("factors_p")
	a.eachRow("dst", []walker{dst, xs}, func() {
		s := a.wholeStrip(a.counter(), abi.RotatedInputs/a.lanes)
		a.countBy(s.col, s.cols, "dst_Cols", func() {
			x, spare := a.vecs(s.vectors), a.vec()
			for v := range x {
				a.load(x[v], a.in(xs.row, s, v, f32), f32, whole)
				a.doAt(multiply, x[v], x[v], a.in(factors, s, v, f32), whole)
				for distance := 1; distance < a.lanes; distance *= 2 {
					a.swapLanes(spare, x[v], distance)
					a.do(fma, spare, x[v], signs[distance])
					x[v], spare = spare, x[v]
				}
			}
			for distance := 1; distance < len(x); distance *= 2 {
				for low := range x {
					if high := low + distance; low&distance == 0 {
						a.do(subtract, spare, x[low], x[high])
						a.do(add, x[low], x[low], x[high])
						x[high], spare = spare, x[high]
					}
				}
			}
			for v := range x {
				a.store(a.in(dst.row, s, v, f32), x[v], f32, whole)
			}
		})
	})
}
