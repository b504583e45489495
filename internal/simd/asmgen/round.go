package main

import "github.com/linattn/linattn/internal/simd/abi"

// roundToBytes describes rounding each row of x, which is so many groups, to a row of bytes and heads in dst.
// A group's scale is the largest of |x|/127 and of pairFactor·|x + its neighbour|. Adding the argument shifter
// rounds a number to an integer, in the lowest byte of a float32.
func roundToBytes(a *asm) {
	abs := a.splatBits(magnitude)
	one, minScale := a.splat(1), a.splat(abi.Int8MinScale)
	singleFactor := a.splat(1.0 / abi.Int8Max)
	pairFactor, shifter := a.splatArg("pairFactor"), a.splatArg("shifter")
	lowFactor, lowMask, highFactor := a.splatArg("c_lowFactor"), a.splatArg("c_lowMask"), a.splatArg("c_highFactor")
	x, spare, neighbours := a.vec(), a.vec(), a.vec()
	scale, inverse, sum := a.vec(), a.vec(), a.vec()

	// raiseScale sets the scale to the magnitude of spare if that is larger. Compared as integers, a NaN is
	// larger than any number, so it reaches the scale.
	raiseScale := func() {
		a.do(and, spare, spare, abs)
		a.do(maxInt, scale, scale, spare)
	}
	eachVectorOfGroup := func(from gpr, body func()) {
		defer a.scope()()
		a.countDown(a.arg("groupInputs"), a.lanes, func() {
			a.load(x, address{base: from}, f32, whole)
			a.addConst(from, a.lanes*floatSize)
			body()
		})
	}
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("x", []walker{dst, xs}, func() {
		from, to, head := a.copyOf(xs.row), a.copyOf(dst.row), a.copyOf(dst.row)
		inHead := func(word int) address { return address{base: head, offset: (abi.SlabWords + word) * floatSize} }
		a.countDown(a.arg("groups"), 1, func() {
			a.move(scale, minScale)
			eachVectorOfGroup(a.copyOf(from), func() {
				a.do(multiply, spare, x, singleFactor)
				raiseScale()
				a.do(multiply, spare, x, pairFactor)
				a.swapLanes(neighbours, spare, 1)
				a.do(add, spare, spare, neighbours)
				raiseScale()
			})
			a.spread(maxInt, scale, spare)
			a.store(inHead(abi.GroupScale), scale, f32, single)

			a.do(divide, inverse, one, scale)
			a.constant(sum, 0)
			eachVectorOfGroup(from, func() {
				a.move(spare, shifter)
				a.do(fma, spare, x, inverse)
				a.do(addInt, sum, sum, spare)
				a.do(subtractInt, sum, sum, shifter)
				a.storeLowBytes(address{base: to}, spare)
				a.addConst(to, a.lanes)
			})
			// This computes simd.correction.word. Adding up the lanes at every distance but 2 leaves the low sum
			// in lane 0 and the high sum in lane 2, which the swap then brings to lane 0 of neighbours.
			for distance := a.lanes / 2; distance >= 1; distance /= 2 {
				if distance != 2 {
					a.swapLanes(spare, sum, distance)
					a.do(addInt, sum, sum, spare)
				}
			}
			a.swapLanes(neighbours, sum, 2)
			a.do(multiplyInt, x, sum, lowFactor)
			a.do(and, x, x, lowMask)
			a.do(multiplyInt, spare, neighbours, highFactor)
			a.do(addInt, spare, spare, x)
			a.store(inHead(abi.GroupCorrection), spare, f32, single)
			a.do(addInt, sum, sum, neighbours)
			a.intToFloat(sum)
			a.do(multiply, sum, sum, scale)
			a.store(inHead(abi.GroupSum), sum, f32, single)
			a.addConst(head, abi.GroupHeadWords*floatSize)
		})
	})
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
