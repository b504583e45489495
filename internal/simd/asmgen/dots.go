package main

import (
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A byteDot emits the core of the product: in each lane, it adds the exact dot product of four weights
// with four inputs to a sum. It multiplies each vector of w by the word x, for one row of the sums.
type byteDot func(sums, w []vec, x scalar)

// dots is the summation with a byteDot, which leaves a sum of 32 bits in each lane.
type dots struct {
	newDot func(*asm) byteDot // It takes the registers for its constants.

	// holdsInputs says that the dot takes its word from a lane, and not from memory.
	holdsInputs bool
}

func (dots) shapes(a *asm, bits int) []shape {
	if bits < 8 {
		return a.codeShapes
	}
	return a.byteShapes
}

func (d dots) open(t codeTile) roundAdder {
	dot := d.newDot(t.a)
	decode := t.a.decoder(t.bits, t.a.arg("w_table"))
	return func(gpr) { d.addRound(t, decode, dot) }
}

func (dots) start(t codeTile) {
	for i, sums := range t.sums {
		t.a.broadcast(sums[0], t.heads.element(i, abi.GroupCorrection))
		for _, sum := range sums[1:] {
			t.a.move(sum, sums[0])
		}
	}
}

func (d dots) addRound(t codeTile, decode decoder, dot byteDot) {
	x := make(patch, t.rows)
	for i := range x {
		if d.holdsInputs {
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

func (dots) finish(t codeTile) [][]vec { return t.sums }

func (dots) addOffsets(t codeTile) { t.addOffsets(t.loadOffsets) }

// shortDots keeps two sums of 16 bits in each lane, which leave out the centre of the levels.
// The levels are then whole numbers in a row, so the codes need no table.
type shortDots struct{ dots }

func (d shortDots) open(t codeTile) roundAdder {
	if t.bits != 4 {
		return d.dots.open(t)
	}
	dot := d.newDot(t.a)
	decode := t.a.fourBitDecoder(t.a.arg("w_table"))
	return func(gpr) { d.addRound(t, decode, dot) }
}

func (shortDots) finish(t codeTile) [][]vec {
	const onesOfHalves = 0x0001_0001
	defer t.a.scope()()
	t.a.x86().addHalves(slices.Concat(t.sums...), t.a.splatBits(onesOfHalves))
	return t.sums
}

// addOffsets adds the centre times the scale to each offset, since the sums left the centre out.
func (shortDots) addOffsets(t codeTile) {
	t.addOffsets(func(scales vec, at address) {
		defer t.a.scope()()
		t.a.x86().scaleAndAdd(scales, t.a.splatArg("centre"), at)
	})
}
