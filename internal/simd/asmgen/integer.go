package main

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// The kernels here multiply rounded inputs by a slab of quantised weights, which codes.go decodes.

// A byteDot emits the core of the product: in each lane, it adds the exact dot product of four weights
// with four inputs to a sum. It multiplies each vector of w by the word at x, for one row of the sums.
type byteDot func(sums, w []vec, x address)

// A summation is one way to sum the products of a group.
type summation struct {
	newDot func(*asm) byteDot // It takes the registers for its constants.

	// isShort says that each lane has two sums of 16 bits, which leave out the centre of the levels.
	isShort bool
}

// codeKernel returns the product with codes of so many bits, in all its forms.
func codeKernel(name string, bits int) kernel {
	plain := summation{newDot: func(a *asm) byteDot { return a.byteDot() }}
	short := summation{newDot: shortDot, isShort: true}
	return kernel{name: name, params: codeProduct, flush: true, body: mulCodes(bits, plain), extensions: []extension{
		{set: avx512, feature: "VNNI", body: mulCodes(bits, summation{newDot: vnniDot})},
		{set: avx512, feature: "shortSums", body: mulCodes(bits, short)},
		{set: avx2, feature: "shortSums", body: mulCodes(bits, short)},
		{set: neon, feature: "DotInt8", body: mulCodes(bits, summation{newDot: sdotDot})},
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
		if bits < 8 && shapes[0].rows > 4 {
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
	table        gpr
	heads        cursor // at the head of the group, in each row of x
	scales       cursor // at those of the group's weights

	// spills says that the totals share the registers of the sums, and wait in memory while a group is summed.
	// That makes room for a larger tile, which loads less for each product.
	spills bool
}

func newCodeTile(w weightTile, s summation, bits int) codeTile {
	const spares = 2
	a := w.a
	t := codeTile{weightTile: w, summation: s, bits: bits}
	t.sums, t.weights = a.grid(t.rows, t.vectors), a.vecs(t.vectors)
	t.spills = a.usedVec+t.rows*t.vectors+spares > a.vectors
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
	dot := t.newDot(a)
	t.table = a.arg("w_table")
	t.heads = a.fixedCursor(a.copyOf(t.x.bases[0]), t.xStride)
	t.heads.right(abi.SlabWords)
	t.scales = a.fixedCursor(a.arg("scales_p"), abi.PanelCols)
	a.lea(t.scales.bases[0], indexed(t.scales.bases[0], t.col, floatSize))

	a.countDown(a.arg("scales_Rows"), 1, func() {
		for i, sums := range t.sums {
			a.broadcast(sums[0], t.heads.element(i, abi.GroupCorrection))
			for _, sum := range sums[1:] {
				a.move(sum, sums[0])
			}
		}
		release := a.scope()
		a.countDown(a.arg("w_groupWords"), abi.RoundWords, func() { t.sumRound(dot) })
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
// It leaves the columns' scales in the registers of the weights.
func (t codeTile) addScaledSums() {
	a := t.a
	defer a.scope()()
	for v, columnScale := range t.weights {
		a.load(columnScale, t.scales.at(0, v), f32, whole)
	}
	var panel gpr
	if t.spills {
		panel = a.arg("totals")
	}
	for i := range t.sums {
		release := a.scope()
		rowScale := a.vec()
		a.broadcast(rowScale, t.heads.element(i, abi.GroupScale))
		scale := rowScale
		if t.vectors > 1 {
			scale = a.vec()
		}
		for v, sum := range t.sums[i] {
			a.do(multiply, scale, rowScale, t.weights[v])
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
