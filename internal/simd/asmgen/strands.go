package main

import "github.com/linattn/linattn/internal/simd/abi"

// The code here is for x86 without VNNI. The documentation of simd.strandRounding says what a strand is.

// strands is the summation that sums each strand in 16 bits. After each round it multiplies those sums by their
// strands' factors, which widens them to 32 bits. The sums of a group's earlier rounds wait in memory.
type strands struct{}

func (strands) shapes(a *asm, bits int) []shape { return dots{}.shapes(a, bits) }

func (s strands) open(t codeTile) roundAdder {
	a := t.a
	if t.rows > abi.SpilledSums {
		panic(a.name + " has no room for the sums of a tile's earlier rounds")
	}
	decode := a.decoder(t.bits, a.arg("w_table"))
	return func(wordsLeft gpr) {
		s.sumStrands(t, decode)
		s.widen(t)

		isFirst, isLast := a.newLabel(), a.newLabel()
		a.branchArg(wordsLeft, equal, a.slot("w_groupWords"), isFirst)
		s.eachEarlierSum(t, func(sum vec, at address) { a.doAt(addInt, sum, sum, at, whole) })
		a.mark(isFirst)

		// The cursor stays at the head of the last round, where the group's scale is read.
		a.branchConst(wordsLeft, equal, abi.RoundWords, isLast)
		s.eachEarlierSum(t, func(sum vec, at address) { a.store(at, sum, f32, whole) })
		t.heads.right(abi.GroupHeadWords)
		a.mark(isLast)
	}
}

// sumStrands sets each half of the sums to the dot product of a strand of the round.
func (strands) sumStrands(t codeTile, decode decoder) {
	a := t.a
	dot := shortDot(a)
	for k := range abi.RoundWords {
		t.prefetchBefore(k, abi.RoundWords)
		decode(t.weights, k, t.weightsAt(0))
		for i, sums := range t.sums {
			word := scalar{at: t.x.element(i, k)}
			if k == 0 {
				a.x86().startShortSums(sums, t.weights, word, t.heads.element(i, abi.GroupCorrection))
			} else {
				dot(sums, t.weights, word)
			}
		}
	}
}

func (strands) widen(t codeTile) {
	defer t.a.scope()()
	factors := t.a.vec()
	for i, sums := range t.sums {
		t.a.broadcast(factors, t.heads.element(i, abi.StrandFactors))
		t.a.x86().addHalves(sums, factors)
	}
}

// eachEarlierSum emits body for each sum, with the address at which that of the earlier rounds waits.
func (strands) eachEarlierSum(t codeTile, body func(sum vec, at address)) {
	defer t.a.scope()()
	panel := t.a.arg("totals")
	for i := range t.sums {
		for v, sum := range t.sums[i] {
			body(sum, t.spilled(panel, abi.SpilledTotals+i, v))
		}
	}
}

func (strands) start(codeTile)            {} // Each round starts its own sums.
func (strands) finish(t codeTile) [][]vec { return t.sums }
func (strands) addOffsets(codeTile)       {} // Weights with offsets have short sums.
