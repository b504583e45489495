package simd

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A levelFinder has what it takes to find the code whose level is nearest to a weight.
type levelFinder struct {
	// A group's scale takes the sign that makes its largest weight negative, since the levels reach further on
	// that side. That weight then lies so many levels below 0.
	reach float32

	// A weight at level t gets the code that is nearest to c0 + c1·t + c2·t² + c3·t³, or else the last code.
	c0, c1, c2, c3 float32
	lastCode       float32

	// The scale grows until each strand's levels have a norm of at most 1/inverseNorm. Only 8-bit weights that
	// are summed in strands need that, and for others it is 0.
	inverseNorm float32
}

// roundings has the codings that weights are rounded to here, by their bits. With their scales, a weight takes
// 4.5, 6.25 or 8.5 bits.
var roundings = map[int]struct {
	Coding
	levelFinder
}{
	4: {
		// These levels have the least squared error on groups of normal numbers whose largest is scaled to -127.
		Coding: Coding{Bits: 4, GroupInputs: 32, Format: BFloat16, Levels: [16]int8{
			-125, -100, -80, -64, -49, -36, -23, -11, 1, 14, 26, 39, 53, 69, 88, 111,
		}},
		// This cubic was fitted to their midpoints. Its squared error is within 0.6% of the nearest level's.
		levelFinder: levelFinder{reach: 127, c0: 7.897, c1: 8.1372e-2, c2: -1.43e-5, c3: -1.3791e-6, lastCode: 15},
	},
	6: {
		Coding:      Coding{Bits: 6, Lowest: -32, Highest: 31, GroupInputs: 64, Format: BFloat16},
		levelFinder: levelFinder{reach: 32, c0: 32, c1: 1, lastCode: 63},
	},
	8: {
		Coding:      Coding{Bits: 8, GroupInputs: 64, Format: Float32},
		levelFinder: levelFinder{reach: 128, c0: 128, c1: 1, lastCode: 255},
	},
}

// roundedStrandNorm is the largest norm that a strand's levels get when weights are rounded to 8 bits here. That
// makes their scales about 4% larger, and lets the inputs be about a third finer than if every level might be -128.
const roundedStrandNorm = 195

// A roundingEncoding is an integerEncoding that makes its own codes from weights in floating point.
type roundingEncoding struct {
	integerEncoding
	finder levelFinder
}

func newRoundingEncoding(set Set, features Features, bits int) *roundingEncoding {
	e := &roundingEncoding{
		integerEncoding: newIntegerEncoding(set, features, roundings[bits].Coding),
		finder:          roundings[bits].levelFinder,
	}
	if bits == 8 && e.features.Has(strandSums) {
		e.finder.inverseNorm = 1 / (roundedStrandNorm - normMargin)
		e.useStrands(roundedStrandNorm)
	}
	return e
}

// pack first gives each output a column, so that a lane can round a group without looking at the other lanes.
func (e *roundingEncoding) pack(set Set, data *byte, col int, src View, scratch *Scratch) bool {
	outputs, inputs := src.Rows, src.Cols
	weights := scratch.converted.panel(inputs)
	set.Transpose(weights.Columns(0, outputs), scratch.readable(set, src))

	words, scales := scratch.words.panel(inputs/4), scratch.scales.panel(inputs/e.GroupInputs)
	set.roundColumns(words, scales, weights, e.GroupInputs, e.finder)
	scales = scales.Columns(0, outputs)
	for group := range scales.Rows {
		isFinite := largestMagnitude(scales.Row(group)) <= math.MaxFloat32
		if !isFinite {
			return false
		}
	}

	slab := e.sections(data, inputs)
	stored := slab.stored.Columns(col, outputs)
	stored.Store(set, 0, scales)
	e.packWords(slab.codes.Columns(col, outputs), wordsAs[uint32](words))
	return true
}

// roundColumnsGo rounds each group of rows in each column of the panel x. A group has a row of the scales, and
// four codes make a word. A NaN or an infinity makes its group's scale one too.
func roundColumnsGo(words, scales, x Mat, groupInputs int, f levelFinder) {
	const largestGroup = 64
	var room [largestGroup]float32
	weights := room[:groupInputs]
	for group := range scales.Rows {
		first := group * groupInputs
		for col := range PanelCols {
			for k := range weights {
				weights[k] = *x.at(first+k, col)
			}
			scale := f.scale(weights)
			*scales.at(group, col) = scale
			inverse := 1 / scale
			for k, weight := range weights {
				wordsAs[[4]byte](words).at((first+k)/4, col)[k%4] = f.code(weight * inverse)
			}
		}
	}
}

// scale returns the scale that a group of weights is rounded with.
func (f *levelFinder) scale(weights []float32) float32 {
	largest := largestMagnitude(weights)
	scale := max(largest/f.reach, abi.Int8MinScale)
	largestIsPositive := slices.Contains(weights, largest)
	if largestIsPositive {
		scale = -scale
	}
	limitsNorms := f.inverseNorm != 0
	if !limitsNorms {
		return scale
	}

	var largestNorm float32
	for round := range slices.Chunk(weights, abi.RoundInputs) {
		for half := range 2 {
			var squares float32
			for _, k := range strandOf(half) {
				level := round[k] / scale
				squares += level * level
			}
			largestNorm = max(largestNorm, float32(math.Sqrt(float64(squares))))
		}
	}
	return scale * max(largestNorm*f.inverseNorm, 1)
}

// code returns the code for a weight that is t times its scale.
func (f *levelFinder) code(t float32) byte {
	code := min(f.c0+t*(f.c1+t*(f.c2+t*f.c3)), f.lastCode)
	return byte(math.Float32bits(code + abi.Shifter))
}
