package main

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here work on a slab of quantised weights, which they take in rounds of 16 inputs. Each word
// of a round's four has a byte for four neighbouring inputs, once its codes have been decoded.

const panelRowBytes = abi.PanelCols * floatSize

// codeRows returns how many rows of a panel the codes of one round take.
func codeRows(bits int) int { return bits * abi.RoundWords / 8 }

// decode sets dst to the bytes of word k of a round of codes, which starts at an address. Codes of 4 bits have
// two words in each row. Codes of 6 bits have their low 4 bits likewise, and the rest of all four words in a third.
func (a *asm) decode(dst vec, bits, k int, round address, table gpr) {
	defer a.scope()()
	row := func(i int) address { return address{base: round.base, offset: round.offset + i*panelRowBytes} }
	field := func(dst vec, at address, left, mask int) {
		a.load(dst, at, f32, whole)
		if left != 0 {
			a.shiftLanes(dst, dst, left)
		}
		a.doAt(and, dst, dst, address{base: table, offset: mask}, whole)
	}
	switch bits {
	case 4:
		codes := a.vec()
		field(codes, row(k/2), -4*(k%2), abi.LowBitsMask)
		a.load(dst, address{base: table, offset: abi.LevelBytes}, f32, whole)
		a.do(lookUp, dst, dst, codes)
	case 6:
		high := a.vec()
		field(dst, row(k/2), -4*(k%2), abi.LowBitsMask)
		field(high, row(2), 4-2*k, abi.HighBitsMask)
		a.do(addInt, dst, dst, high)
	case 8:
		a.load(dst, row(k), f32, whole)
	}
}

// expandCodes describes decoding the codes at w into the rows of dst, each of which has one word of bytes.
func expandCodes(bits int) func(*asm) {
	return func(a *asm) {
		dst, w, table := a.arg("dst_p"), a.arg("w"), a.arg("table")
		bytes := a.vec()
		a.countDown(a.arg("dst_Rows"), abi.RoundWords, func() {
			for offset := 0; offset < panelRowBytes; offset += a.lanes * floatSize {
				for k := range abi.RoundWords {
					a.decode(bytes, bits, k, address{base: w, offset: offset}, table)
					a.store(address{base: dst, offset: k*panelRowBytes + offset}, bytes, f32, whole)
				}
			}
			a.addConst(dst, abi.RoundWords*panelRowBytes)
			a.addConst(w, codeRows(bits)*panelRowBytes)
		})
	}
}

// widenBytes describes dst = scale·(byte - zero) + offset, where each word at w has the bytes of four rows of
// dst. A row of the scales, and of the offsets, serves groupRows of those.
func widenBytes(a *asm) {
	dst, w := a.arg("dst_p"), a.arg("w")
	scales, offsets := a.walk("scales", f32), a.walk("offsets", f32)
	zero, signBit := a.vec(), a.splatBits(1<<31)
	a.broadcastArg(zero, a.slot("zero"))
	if !a.unsignedBytes {
		// Flipping its sign bit adds 128 to a signed byte, and makes it unsigned.
		a.do(addInt, zero, zero, a.splatBits(128))
	}
	word, level, weight := a.vec(), a.vec(), a.vec()
	a.eachRow("scales", []walker{scales, offsets}, func() {
		a.countDown(a.arg("groupRows"), 4, func() {
			for offset := 0; offset < panelRowBytes; offset += a.lanes * floatSize {
				release := a.scope()
				scale := a.loaded(address{base: scales.row, offset: offset}, strip{extent: whole})
				a.load(word, address{base: w, offset: offset}, f32, whole)
				for i := range 4 {
					a.shiftLanes(level, word, 24-8*i)
					if !a.unsignedBytes {
						a.do(addInt, level, level, signBit)
					}
					a.shiftLanes(level, level, -24)
					a.do(subtractInt, level, level, zero)
					a.intToFloat(level)
					a.load(weight, address{base: offsets.row, offset: offset}, f32, whole)
					a.do(fma, weight, level, scale)
					a.store(address{base: dst, offset: i*panelRowBytes + offset}, weight, f32, whole)
				}
				release()
			}
			a.addConst(dst, 4*panelRowBytes)
			a.addConst(w, panelRowBytes)
		})
	})
}

// A byteDot emits the core of the product: in each lane, it adds the exact dot product of four weights
// with four inputs to a 32-bit sum. It multiplies each vector of w by the word at x, for one row of the sums.
type byteDot func(sums, w []vec, x address)

// plainDot makes the byteDot that needs no feature beyond those of the instruction set.
func plainDot(a *asm) byteDot { return a.byteDot() }

// codeKernel returns the product with codes of so many bits, in all its forms.
func codeKernel(name string, bits int) kernel {
	return kernel{name: name, params: codeProduct, flush: true, body: mulCodes(bits, plainDot), extensions: []extension{
		{set: avx512, feature: "VNNI", body: mulCodes(bits, vnniDot)},
		{set: neon, feature: "DotInt8", body: mulCodes(bits, sdotDot)},
	}}
}

// mulCodes describes the product of rounded inputs with codes, for one way to make a byteDot. It sums each
// group in integers, and adds that sum, times both factors' scales, to a total in float32.
func mulCodes(bits int, newDot func(*asm) byteDot) func(*asm) {
	layout := slabLayout{
		element:     f32,
		xStride:     abi.RoundedRowWords,
		roundBytes:  codeRows(bits)*panelRowBytes + abi.CacheLine, // with room for the scales
		xRoundBytes: (abi.RoundWords + abi.GroupHeadWords) * floatSize,
	}
	return func(a *asm) {
		shapes := a.int8Shapes
		if bits < 8 {
			shapes = shapes[1:] // Many rows go faster if the codes are expanded first.
		}
		a.eachWeightTile(shapes, layout, func(w weightTile) {
			t := codeTile{weightTile: w, bits: bits}
			t.totals, t.sums = a.grid(t.rows, t.vectors), a.grid(t.rows, t.vectors)
			t.eachVectorOf("addend", func(i, v int, at address) { a.load(t.totals[i][v], at, f32, whole) })
			t.weights = a.vecs(t.vectors)
			t.sumGroups(newDot(a))
			t.eachVectorOf("dst", func(i, v int, at address) { a.store(at, t.totals[i][v], f32, whole) })
		})
	}
}

// A codeTile is a weightTile of that product, with its registers.
type codeTile struct {
	weightTile
	bits         int
	totals, sums [][]vec
	weights      []vec
	table        gpr
	heads        cursor // at the head of the group, in each row of x
	scales       cursor // at those of the group's weights
}

func (t codeTile) sumGroups(dot byteDot) {
	a := t.a
	defer a.scope()()
	t.table = a.arg("table")
	t.heads = a.fixedCursor(a.copyOf(t.x.bases[0]), t.xStride)
	t.heads.right(abi.SlabWords)
	t.scales = a.fixedCursor(a.arg("scales_p"), abi.PanelCols)
	a.lea(t.scales.bases[0], indexed(t.scales.bases[0], t.col, floatSize))

	a.countDown(a.arg("scales_Rows"), 1, func() {
		for i := range t.sums {
			for _, sum := range t.sums[i] {
				a.broadcast(sum, t.heads.element(i, abi.GroupCorrection))
			}
		}
		a.countDown(a.arg("groupWords"), abi.RoundWords, func() { t.sumRound(dot) })
		t.addScaledSums()
		t.addOffsets()
		t.heads.right(abi.GroupHeadWords)
		t.scales.down()
	})
}

func (t codeTile) sumRound(dot byteDot) {
	for k := range abi.RoundWords {
		t.prefetchBefore(k, abi.RoundWords)
		for v, weights := range t.weights {
			t.a.decode(weights, t.bits, k, t.weightsAt(0, v), t.table)
		}
		for i := range t.sums {
			dot(t.sums[i], t.weights, t.x.element(i, k))
		}
	}
	t.x.right(abi.RoundWords)
	t.a.addConst(t.w, codeRows(t.bits)*panelRowBytes)
}

// addScaledSums adds each sum, times the scales of its row and of its column, to its total.
func (t codeTile) addScaledSums() {
	a := t.a
	defer a.scope()()
	scale := a.vec()
	for v, wScale := range t.weights {
		a.load(wScale, t.scales.at(0, v), f32, whole)
		for i := range t.sums {
			a.broadcast(scale, t.heads.element(i, abi.GroupScale))
			a.do(multiply, scale, scale, wScale)
			a.intToFloat(t.sums[i][v])
			a.do(fma, t.totals[i][v], t.sums[i][v], scale)
		}
	}
}

// addOffsets adds each column's offset times the sum of each row's inputs, if there are offsets. The argument
// offsets is how many bytes after the scales they lie, or 0.
func (t codeTile) addOffsets() {
	a := t.a
	defer a.scope()()
	done := a.newLabel()
	a.loadArg(a.scratch, a.slot("offsets"))
	a.branchConst(a.scratch, equal, 0, done)
	for v, offset := range t.weights {
		at := t.scales.at(0, v)
		at.index, at.scale = a.scratch, 1
		a.load(offset, at, f32, whole)
	}
	spare := a.vec()
	for i := range t.totals {
		a.fmaScalar(t.totals[i], t.weights, t.heads.element(i, abi.GroupSum), spare)
	}
	a.mark(done)
}
