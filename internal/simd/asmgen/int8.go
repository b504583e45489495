package main

import "github.com/linattn/linattn/internal/simd/abi"

// A byteDot emits the inner step of the int8 product: in each lane, it adds the exact dot product
// of four weights with four inputs to a 32-bit sum. No value is -128. It holds one row of a
// tile's weights, in registers that it took when it was made.
type byteDot struct {
	// load reads one vector of those weights.
	load func(vector int, at address)
	// add multiplies all of them by the word at x, and adds the results to one row of the sums.
	add func(sums []vec, x address)
	// unsigned says that the weights are stored plus 128, which each sum must be corrected for.
	unsigned bool
}

// mulInt8 describes the product of int8 values, for one way to make a byteDot. Each round sums
// a group in integers, and adds that sum, times both factors' scales, to a total in float32.
// The weights' scales follow their values, with a row for each group.
func mulInt8(newDot func(a *asm, vectors int) byteDot) func(*asm) {
	const panelRowBytes = abi.PanelCols * floatSize
	layout := blockLayout{
		element:     f32,
		xStride:     abi.Int8RowWords,
		roundBytes:  (abi.GroupWords + 1) * panelRowBytes,
		xRoundBytes: (abi.GroupWords + 2) * floatSize,
	}
	return func(a *asm) {
		a.eachWeightTile(a.int8Shapes, layout, func(t weightTile) {
			totals, sums := a.grid(t.rows, t.vectors), a.grid(t.rows, t.vectors)
			t.eachVectorOf("addend", func(i, v int, at address) { a.load(totals[i][v], at, f32, whole) })
			dot := newDot(a, t.vectors)

			release := a.scope()
			depth := a.arg("x_Cols")
			xGroup := a.fixedCursor(a.copyOf(t.x.bases[0]), layout.xStride)
			wScales := a.fixedCursor(a.gpr(), abi.PanelCols)
			a.set(a.scratch, panelRowBytes)
			a.mulArg(a.scratch, a.slot("x_Cols"))
			a.lea(wScales.bases[0], indexed(t.w, a.scratch, 1))
			a.countDown(depth, abi.GroupWords, func() {
				t.prefetchRound()
				t.sumGroup(sums, dot, xGroup)
				t.addScaledSums(totals, sums, xGroup, wScales)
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
func plainDot(a *asm, vectors int) byteDot { return a.byteDot(vectors) }

// sumGroup sets the sums to the integer products of one group.
func (t weightTile) sumGroup(sums [][]vec, dot byteDot, xGroup cursor) {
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
		for v := range t.vectors {
			dot.load(v, t.weightsAt(k, v))
		}
		for i := range sums {
			dot.add(sums[i], t.x.element(i, k))
		}
	}
}

// addScaledSums adds each sum, times the scales of its row and of its column, to its total.
func (t weightTile) addScaledSums(totals, sums [][]vec, xGroup, wScales cursor) {
	a := t.a
	defer a.scope()()
	wScale, scale := a.vec(), a.vec()
	for v := range t.vectors {
		a.load(wScale, wScales.at(0, v), f32, whole)
		for i := range sums {
			a.broadcast(scale, xGroup.element(i, abi.Int8Scales))
			a.do(multiply, scale, scale, wScale)
			a.intToFloat(sums[i][v])
			a.do(fma, totals[i][v], sums[i][v], scale)
		}
	}
}

// roundInt8 describes rounding each row of x, a whole number of groups, to a row of int8 inputs
// in dst. Adding the argument shifter rounds a number to an integer in the low byte of a float32.
func roundInt8(a *asm) {
	abs := a.splatBits(magnitude)
	floor := a.splat(abi.Int8Floor)
	limit, inverseLimit := a.splat(abi.Int8Max), a.splat(1.0/abi.Int8Max)
	shifter := a.vec()
	a.broadcastArg(shifter, a.slot("shifter"))
	dst, xs := a.walk("dst", f32), a.walk("x", f32)
	a.eachRow("x", []walker{dst, xs}, func() {
		from, to := a.copyOf(xs.row), a.copyOf(dst.row)
		group := a.copyOf(dst.row)
		a.countDown(a.arg("x_Cols"), abi.GroupInputs, func() {
			x := a.vecs(abi.GroupInputs / a.lanes)
			largest, sum := a.vec(), a.splat(0)
			spare := a.vec()

			// Compared as integers, a NaN is larger than any number, so it reaches the scale.
			a.move(largest, floor)
			for v := range x {
				a.load(x[v], address{base: from, offset: v * a.lanes * floatSize}, f32, whole)
				a.do(and, spare, x[v], abs)
				a.do(maxInt, largest, largest, spare)
			}
			a.spread(maxInt, largest, spare)
			a.do(multiply, spare, largest, inverseLimit)
			a.store(address{base: group, offset: abi.Int8Scales * floatSize}, spare, f32, single)

			inverse := largest
			a.do(divide, inverse, limit, largest)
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
