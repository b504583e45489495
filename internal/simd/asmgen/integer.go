package main

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// The kernels here multiply rounded inputs by a slab of quantised weights, which codes.go decodes.

// A byteDot emits the core of the product: in each lane, it adds the exact dot product of four weights
// with four inputs to a sum. It multiplies each vector of w by the word x, for one row of the sums.
type byteDot func(sums, w []vec, x scalar)

// A summation is one way to sum the products of a group.
type summation struct {
	newDot func(*asm) byteDot // It takes the registers for its constants.

	// isShort says that each lane has two sums of 16 bits, which leave out the centre of the levels.
	// The levels are then whole numbers in a row, so the codes need no table.
	isShort bool
	// holdsInputs says that the dot takes its word from a lane, and not from memory.
	holdsInputs bool
	// inBlocks says that there is no dot, and the sums are the blocks of blocks.go.
	inBlocks bool
}

// codeKernel returns the product with codes of so many bits, in all its forms.
func codeKernel(name string, bits int) kernel {
	plain := summation{newDot: func(a *asm) byteDot { return a.byteDot() }}
	short := summation{newDot: shortDot, isShort: true}
	return kernel{name: name, params: codeProduct, flush: true, body: mulCodes(bits, plain), extensions: []extension{
		{set: avx512, feature: "VNNI", body: mulCodes(bits, summation{newDot: vnniDot})},
		{set: avx512, feature: "shortSums", body: mulCodes(bits, short)},
		{set: avx2, feature: "shortSums", body: mulCodes(bits, short)},
		{set: neon, feature: "DotInt8", body: mulCodes(bits, summation{newDot: sdotDot, holdsInputs: true})},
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
		shapes := a.int8Shapes
		switch {
		case s.inBlocks:
			shapes = blockShapes
		case bits < 8 && shapes[0].rows > 4:
			shapes = shapes[1:] // Many rows go faster if the codes are expanded first.
		}
		a.eachWeightTile(shapes, layout, func(w weightTile) {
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
	summation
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
	t.sums, t.weights = a.grid(t.rows, t.vectors), a.vecs(t.vectors)
	t.spills = a.usedVec+t.rows*t.vectors+tileSpares > a.vectors
	if t.spills && t.rows > abi.SpilledRows {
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
	var dot byteDot
	if !t.inBlocks {
		dot = t.newDot(a)
	}
	decode := t.newDecoder()
	t.heads = a.fixedCursor(a.copyOf(t.x.bases[0]), t.xStride)
	t.heads.right(abi.SlabWords)
	t.scales = a.fixedCursor(a.arg("scales_p"), abi.PanelCols)
	a.lea(t.scales.bases[0], indexed(t.scales.bases[0], t.col, floatSize))

	a.countDown(a.arg("scales_Rows"), 1, func() {
		t.startSums()
		release := a.scope()
		a.countDown(a.arg("w_groupWords"), abi.RoundWords, func() {
			if t.inBlocks {
				t.sumBlocks(decode)
			} else {
				t.sumRound(decode, dot)
			}
			t.x.right(abi.RoundWords)
			a.addConst(t.w, codeRows(t.bits)*panelRowBytes)
		})
		release()
		if t.isShort {
			a.x86().addHalves(slices.Concat(t.sums...))
		}
		t.addScaledSums()
		t.addOffsets()
		t.spillTotals()
		t.heads.right(abi.GroupHeadWords)
		t.scales.down()
	})
}

func (t codeTile) newDecoder() decoder {
	table := t.a.arg("w_table")
	if t.bits == 4 && t.isShort {
		return t.a.fourBitDecoder(table)
	}
	return t.a.decoder(t.bits, table)
}

// startSums sets each sum to the correction of its row.
func (t codeTile) startSums() {
	if t.inBlocks {
		t.startBlocks()
		return
	}
	for i, sums := range t.sums {
		t.a.broadcast(sums[0], t.heads.element(i, abi.GroupCorrection))
		for _, sum := range sums[1:] {
			t.a.move(sum, sums[0])
		}
	}
}

// sumRound adds the products of one round to the sums.
func (t codeTile) sumRound(decode decoder, dot byteDot) {
	x := make(patch, t.rows)
	for i := range x {
		if t.holdsInputs {
			x[i] = t.a.scalars(t.x.element(i, 0), abi.RoundWords)
		} else {
			x[i] = scalarsInMemory(t.x.element(i, 0), abi.RoundWords)
		}
	}
	for k := range abi.RoundWords {
		t.prefetchBefore(k, abi.RoundWords)
		decode(t.weights, k, t.weightsAt(0))
		for i := range t.sums {
			dot(t.sums[i], t.weights, x[i][k])
		}
	}
}

// addScaledSums adds each sum, times the scales of its row and of its column, to its total.
// It leaves the columns' scales in the registers of the weights.
func (t codeTile) addScaledSums() {
	a := t.a
	defer a.scope()()
	if t.inBlocks {
		t.sums = t.rowsOfBlocks()
	}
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
func (t codeTile) addOffsets() {
	a := t.a
	defer a.scope()()
	done, offsets := a.newLabel(), a.arg("w_offsets")
	a.branchConst(offsets, equal, 0, done)
	for v, weights := range t.weights {
		at := t.scales.at(0, v)
		at.index, at.scale = offsets, 1
		if t.isShort {
			release := a.scope()
			a.x86().scaleAndAdd(weights, a.splatArg("centre"), at)
			release()
		} else {
			a.load(weights, at, f32, whole)
		}
	}
	spare := a.vec()
	for i := range t.totals {
		a.fmaScalar(t.totals[i], t.weights, t.heads.element(i, abi.GroupSum), spare)
	}
	a.mark(done)
}
