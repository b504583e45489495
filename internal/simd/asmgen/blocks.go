package main

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// blocks is the summation with NEON's int8 matrix instruction, which multiplies eight inputs of two rows by eight
// weights of two columns, into a block of 2×2 sums. It keeps the blocks of a pair of rows in those rows'
// registers: the even columns in the upper row's, and the odd columns in the lower row's.
type blocks struct{}

// pairWords describes swapping the odd columns of each even row of src with the even columns of the next row,
// into dst. Of two rows of weights, the first then has eight of each even column, and the second of each odd one.
func pairWords(a *asm) {
	dst, src := a.arg("dst_p"), a.arg("src")
	upper, lower, spare := a.vecs(abi.PanelCols/a.lanes), a.vecs(abi.PanelCols/a.lanes), a.vec()
	a.countDown(a.arg("dst_Rows"), 2, func() {
		a.loadVectors(slices.Concat(upper, lower), address{base: src}, f32, whole)
		for v := range upper {
			for row, transpose := range []string{"VTRN1", "VTRN2"} {
				a.emit("%s V%d.S4, V%d.S4, V%d.S4", transpose, lower[v], upper[v], spare)
				a.store(address{base: dst, offset: row*panelRowBytes + v*a.lanes*floatSize}, spare, f32, whole)
			}
		}
		a.addConst(dst, 2*panelRowBytes)
		a.addConst(src, 2*panelRowBytes)
	})
}

// shapes returns tiles whose rows come in pairs.
func (blocks) shapes(*asm, int) []shape {
	return []shape{{rows: 6, vectors: 2}, {rows: 4, vectors: 2}, {rows: 2, vectors: 4}}
}

func (b blocks) open(t codeTile) roundAdder {
	decode := t.a.decoder(t.bits, t.a.arg("w_table"))
	return func(gpr) { b.addRound(t, decode) }
}

func (blocks) start(t codeTile) {
	a := t.a
	defer a.scope()()
	both, lower := a.vec(), a.vec()
	for i := 0; i < t.rows; i += 2 {
		a.load(both, t.heads.element(i, abi.GroupCorrection), f32, single)
		a.load(lower, t.heads.element(i+1, abi.GroupCorrection), f32, single)
		a.do(zipLow32, both, both, lower)
		for _, block := range slices.Concat(t.sums[i], t.sums[i+1]) {
			a.do(zipLow32, block, both, both)
		}
	}
}

func (blocks) addRound(t codeTile, decode decoder) {
	a := t.a
	// A pair of rows has a register for each half of the round, with eight inputs of both.
	x := a.grid(t.rows/2, 2)
	for pair, halves := range x {
		upper, lower := t.weights[0], halves[1]
		a.load(upper, t.x.element(2*pair, 0), f32, whole)
		a.load(lower, t.x.element(2*pair+1, 0), f32, whole)
		a.do(zipLow64, halves[0], upper, lower)
		a.do(zipHigh64, halves[1], upper, lower)
	}
	for k := range abi.RoundWords {
		t.prefetchBefore(k, abi.RoundWords)
		decode(t.weights, k, t.weightsAt(0))
		for pair, halves := range x {
			for v, block := range t.sums[2*pair+k%2] {
				neonISA{a}.smmla(block, halves[k/2], t.weights[v])
			}
		}
	}
}

// finish puts the sums in rows.
func (blocks) finish(t codeTile) [][]vec {
	a := t.a
	spare := a.vec()
	var rows [][]vec
	for pair := range slices.Chunk(t.sums, 2) {
		evenColumns, oddColumns := pair[0], pair[1]
		var upper []vec
		for v, even := range evenColumns {
			a.do(zipLow32, spare, even, oddColumns[v])
			a.do(zipHigh32, oddColumns[v], even, oddColumns[v])
			upper, spare = append(upper, spare), even
		}
		rows = append(rows, upper, oddColumns)
	}
	return rows
}

func (blocks) addOffsets(t codeTile) { t.addOffsets(t.loadOffsets) }
