package main

import "github.com/linattn/linattn/internal/simd/abi"

// A byteDot emits the core of the int8 product: in each lane, it adds the exact dot product
// of four weights with four inputs to a 32-bit sum.
type byteDot struct {
	// add multiplies each vector of w by the word at x, and adds the results to one row of the sums.
	add func(sums, w []vec, x address)
	// unsigned says that the weights are stored plus 128, which each sum must be corrected for.
	unsigned bool
}

// mulInt8 describes the product of int8 values, for one way to make a byteDot. Each round sums
// a group in integers, and adds that sum, times both factors' scales, to a total in float32.
// The weights' scales follow their values, with a row for each group.
func mulInt8(newDot func(*asm) byteDot) func(*asm) {
	const panelRowBytes = abi.PanelCols * floatSize
	layout := slabLayout{
		element:     f32,
		xStride:     abi.Int8RowWords,
		roundBytes:  (abi.GroupWords + 1) * panelRowBytes,
		xRoundBytes: (abi.GroupWords + 2) * floatSize,
	}
	return func(a *asm) {
		a.eachWeightTile(a.int8Shapes, layout, func(t weightTile) {
			totals, sums := a.grid(t.rows, t.vectors), a.grid(t.rows, t.vectors)
			t.eachVectorOf("addend", func(i, v int, at address) { a.load(totals[i][v], at, f32, whole) })
			w := a.vecs(t.vectors)
			dot := newDot(a)

			release := a.scope()
			depth := a.arg("x_Cols")
			xGroup := a.fixedCursor(a.copyOf(t.x.bases[0]), layout.xStride)
			wScales := a.fixedCursor(a.gpr(), abi.PanelCols)
			a.set(a.scratch, panelRowBytes)
			a.mulArg(a.scratch, a.slot("x_Cols"))
			a.lea(wScales.bases[0], indexed(t.w, a.scratch, 1))
			a.countDown(depth, abi.GroupWords, func() {
				t.sumGroup(sums, w, dot, xGroup)
				t.addScaledSums(totals, sums, w, xGroup, wScales)
				t.advance(abi.GroupWords)
				xGroup.right(1)
				wScales.down()
			})
			release()
			t.eachVectorOf("dst", func(i, v int, at address) { a.store(at, totals[i][v], f32, whole) })
		})
	}
}

// plainDot makes the byteDot that needs no feature beyond those of the instruction set.
func plainDot(a *asm) byteDot { return a.byteDot() }

// sumGroup sets the sums to the integer products of one group. It loads the weights into w.
func (t weightTile) sumGroup(sums [][]vec, w []vec, dot byteDot, xGroup cursor) {
	for i := range sums {
		for _, sum := range sums[i] {
			if dot.unsigned {
				t.a.broadcast(sum, xGroup.element(i, abi.Int8Corrections))
			} else {
				t.a.constant(sum, 0)
			}
		}
	}
	for k := range abi.GroupWords {
		t.prefetchBefore(k, abi.GroupWords)
		for v := range w {
			t.a.load(w[v], t.weightsAt(k, v), f32, whole)
		}
		for i := range sums {
			dot.add(sums[i], w, t.x.element(i, k))
		}
	}
}

// addScaledSums adds each sum, times the scales of its row and of its column, to its total.
// It loads the columns' scales into w.
func (t weightTile) addScaledSums(totals, sums [][]vec, w []vec, xGroup, wScales cursor) {
	a := t.a
	defer a.scope()()
	scale := a.vec()
	for v, wScale := range w {
		a.load(wScale, wScales.at(0, v), f32, whole)
		for i := range sums {
			a.broadcast(scale, xGroup.element(i, abi.Int8Scales))
			a.do(multiply, scale, scale, wScale)
			a.intToFloat(sums[i][v])
			a.do(fma, totals[i][v], sums[i][v], scale)
		}
	}
}

// roundInt8 describes rounding each row of x, a whole number of groups, to a row of int8 inputs in
// dst. A group's scale is the largest of |x|/127 and of pairFactor·|x + its neighbour|. Adding the
// argument shifter rounds a number to an integer, in the lowest byte of a float32.
func roundInt8(a *asm) {
	abs := a.splatBits(magnitude)
	one, minScale := a.splat(1), a.splat(abi.Int8MinScale)
	singleFactor := a.splat(1.0 / abi.Int8Max)
	pairFactor, shifter := a.vec(), a.vec()
	a.broadcastArg(pairFactor, a.slot("pairFactor"))
	a.broadcastArg(shifter, a.slot("shifter"))

	// raise sets scale to the magnitude of least if that is larger. Compared as integers, a NaN is
	// larger than any number, so it reaches the scale.
	raise := func(scale, least vec) {
		a.do(and, least, least, abs)
		a.do(maxInt, scale, scale, least)
	}
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("x", []walker{dst, xs}, func() {
		from, to := a.copyOf(xs.row), a.copyOf(dst.row)
		group := a.copyOf(dst.row)
		a.countDown(a.arg("x_Cols"), abi.GroupInputs, func() {
			x := a.vecs(abi.GroupInputs / a.lanes)
			scale, spare := a.vec(), a.vec()
			neighbours := a.vec()
			a.move(scale, minScale)
			for v := range x {
				a.load(x[v], address{base: from, offset: v * a.lanes * floatSize}, f32, whole)
				a.do(multiply, spare, x[v], singleFactor)
				raise(scale, spare)
				a.do(multiply, spare, x[v], pairFactor)
				a.swapLanes(neighbours, spare, 1)
				a.do(add, spare, spare, neighbours)
				raise(scale, spare)
			}
			a.spread(maxInt, scale, spare)
			a.store(address{base: group, offset: abi.Int8Scales * floatSize}, scale, f32, single)

			inverse, sum := scale, a.splat(0)
			a.do(divide, inverse, one, scale)
			for v := range x {
				a.move(spare, shifter)
				a.do(fma, spare, x[v], inverse)
				a.do(subtractInt, sum, sum, spare)
				a.storeLowBytes(address{base: to, offset: v * a.lanes}, spare)
			}

			// The correction is -128 times the sum of the values. The shifters overflow out of it.
			a.spread(addInt, sum, spare)
			a.shiftLanes(sum, sum, 7)
			a.store(address{base: group, offset: abi.Int8Corrections * floatSize}, sum, f32, single)

			a.addConst(from, abi.GroupInputs*floatSize)
			a.addConst(to, abi.GroupInputs)
			a.addConst(group, floatSize)
		})
	})
}
