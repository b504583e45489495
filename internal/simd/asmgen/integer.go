package main

import "github.com/linattn/linattn/internal/simd/abi"

// The kernels here multiply rounded inputs by a slab of quantised weights, which codes.go decodes.

// A summation is one way to sum the products of a group in integers.
type summation interface {
	// shapes returns the tiles for codes of so many bits.
	shapes(a *asm, bits int) []shape
	// open takes the registers for the constants.
	open(t codeTile) roundAdder
	// start sets each sum to the correction of its row.
	start(t codeTile)
	// finish returns the registers that hold each row's sums, in 32 bits. It may take one more.
	finish(t codeTile) [][]vec
	// addOffsets adds the share of the group's offsets to the totals.
	addOffsets(t codeTile)
}

// A roundAdder adds one round's products to the sums. The group has so many words left, with that round's.
type roundAdder func(wordsLeft gpr)

// codeKernel returns the product with codes of so many bits, in all its forms.
func codeKernel(name string, bits int) kernel {
	short := shortDots{dots{newDot: shortDot}}
	return kernel{name: name, params: codeProduct, flush: true, extensions: []extension{
		{set: avx512, feature: "VNNI", body: mulCodes(bits, dots{newDot: vnniDot})},
		{set: avx512, feature: "shortSums", body: mulCodes(bits, short)},
		{set: avx2, feature: "shortSums", body: mulCodes(bits, short)},
		{set: avx512, feature: "strandSums", body: mulCodes(bits, strands{})},
		{set: avx2, feature: "strandSums", body: mulCodes(bits, strands{})},
		{set: neon, feature: "DotInt8", body: mulCodes(bits, dots{newDot: sdotDot, holdsInputs: true})},
		{set: neon, body: mulCodes(bits, dots{newDot: wideningDot})},
	}}
}

// mulCodes describes the product of rounded inputs with codes. It sums each group in integers, and adds that sum,
// times both factors' scales, to a total in float32.
func mulCodes(bits int, s summation) func(*asm) {
	layout := slabLayout{
		weights:     "w_codes",
		element:     f32,
		xStride:     abi.RoundedRowWords,
		roundBytes:  codeRows(bits)*panelRowBytes + abi.CacheLine, // with room for the scales
		xRoundBytes: (abi.RoundWords + abi.GroupHeadWords) * floatSize,
	}
	return func(a *asm) {
		a.eachWeightTile(s.shapes(a, bits), layout, func(w weightTile) {
			t := newCodeTile(w, s, bits)
			t.eachVectorOf("addend", func(i, v int, at address) { a.load(t.totals[i][v], at, f32, whole) })
			t.spillTotals()
			t.sumGroups()
			t.eachVectorOf("dst", func(i, v int, at address) { a.store(at, t.totals[i][v], f32, whole) })
		})
	}
}

// A codeTile is a weightTile of that product, with its registers.
type codeTile struct {
	weightTile
	summation    summation
	bits         int
	totals, sums [][]vec
	weights      []vec
	heads        cursor // at the head of the group, in each row of x
	scales       cursor // at those of the group's weights

	// spills says that the totals share the registers of the sums, and wait in memory while a group is summed.
	// That makes room for a larger tile, which loads less for each product.
	spills bool
}

// tileSpares is how many registers a tile needs for a moment, beside those that it keeps.
const tileSpares = 2

func newCodeTile(w weightTile, s summation, bits int) codeTile {
	a := w.a
	t := codeTile{weightTile: w, summation: s, bits: bits}
	if t.rows == 1 {
		t.aheadCache = a.stepCache
	}
	t.sums, t.weights = a.grid(t.rows, t.vectors), a.vecs(t.vectors)
	t.spills = a.usedVec+t.rows*t.vectors+tileSpares > a.vectors
	if t.spills && t.rows > abi.SpilledTotals {
		panic(a.name + " has no room to spill a tile's totals")
	}
	t.totals = t.sums
	if !t.spills {
		t.totals = a.grid(t.rows, t.vectors)
	}
	return t
}

// spilled returns the address of a total in the panel that a register points at.
func (t codeTile) spilled(panel gpr, row, vector int) address {
	return address{base: panel, offset: row*panelRowBytes + vector*t.a.lanes*floatSize}
}

func (t codeTile) spillTotals() {
	if !t.spills {
		return
	}
	defer t.a.scope()()
	panel := t.a.arg("totals")
	for i := range t.totals {
		for v, total := range t.totals[i] {
			t.a.store(t.spilled(panel, i, v), total, f32, whole)
		}
	}
}

func (t codeTile) sumGroups() {
	a := t.a
	defer a.scope()()
	t.heads = a.fixedCursor(a.copyOf(t.x.bases[0]), t.xStride)
	t.heads.right(abi.SlabWords)
	t.scales = a.fixedCursor(a.arg("scales_p"), abi.PanelCols)
	a.lea(t.scales.bases[0], indexed(t.scales.bases[0], t.col, floatSize))
	addRound := t.summation.open(t)

	a.countDown(a.arg("scales_Rows"), 1, func() {
		t.summation.start(t)
		release := a.scope()
		wordsLeft := a.arg("w_groupWords")
		a.countDown(wordsLeft, abi.RoundWords, func() {
			addRound(wordsLeft)
			t.x.right(abi.RoundWords)
			a.addConst(t.w, codeRows(t.bits)*panelRowBytes)
		})
		release()
		t.addScaledSums()
		t.summation.addOffsets(t)
		t.spillTotals()
		t.heads.right(abi.GroupHeadWords)
		t.scales.down()
	})
}

// addScaledSums adds each sum, times the scales of its row and of its column, to its total.
// It leaves the columns' scales in the registers of the weights.
func (t codeTile) addScaledSums() {
	a := t.a
	defer a.scope()()
	t.sums = t.summation.finish(t)
	a.loadVectors(t.weights, t.scales.at(0, 0), f32, whole)
	var panel gpr
	if t.spills {
		panel = a.arg("totals")
	}
	for i := range t.sums {
		release := a.scope()
		rowScale := a.vec()
		timesRowScale := a.multiplier(rowScale, t.heads.element(i, abi.GroupScale))
		scale := rowScale
		if t.vectors > 1 {
			scale = a.vec()
		}
		for v, sum := range t.sums[i] {
			timesRowScale(scale, t.weights[v])
			a.intToFloat(sum)
			if t.spills {
				a.x86().scaleAndAdd(sum, scale, t.spilled(panel, i, v))
			} else {
				a.do(fma, t.totals[i][v], sum, scale)
			}
		}
		release()
	}
}

// addOffsets adds each column's offset times the sum of each row's inputs, if there are offsets.
// The function loads a vector of those into the register that holds the same columns' scales.
func (t codeTile) addOffsets(load func(scales vec, at address)) {
	a := t.a
	defer a.scope()()
	done, offsets := a.newLabel(), a.arg("w_offsets")
	a.branchConst(offsets, equal, 0, done)
	for v, weights := range t.weights {
		at := t.scales.at(0, v)
		at.index, at.scale = offsets, 1
		load(weights, at)
	}
	spare := a.vec()
	for i := range t.totals {
		a.fmaScalar(t.totals[i], t.weights, t.heads.element(i, abi.GroupSum), spare)
	}
	a.mark(done)
}

// loadOffsets loads offsets as they are stored.
func (t codeTile) loadOffsets(scales vec, at address) { t.a.load(scales, at, f32, whole) }
