package simd

import (
	"bytes"
	"math"
	"sync"

	"github.com/linattn/linattn/internal/simd/abi"
)

// roundedCodings are those that weights are rounded to here, by their bits. With their scales, a weight takes
// 4.5, 6.25 or 8.5 bits.
var roundedCodings = map[int]Coding{
	// These levels have the least squared error on groups of normal numbers whose largest is scaled to -127.
	4: {Bits: 4, GroupInputs: 32, Format: BFloat16, Levels: [16]int8{
		-125, -100, -80, -64, -49, -36, -23, -11, 1, 14, 26, 39, 53, 69, 88, 111,
	}},
	6: {Bits: 6, Lowest: -32, Highest: 31, GroupInputs: 64, Format: BFloat16},
	8: {Bits: 8, GroupInputs: 64, Format: Float32},
}

// A roundingEncoding is an integerEncoding that makes its own codes from weights in floating point.
type roundingEncoding struct{ integerEncoding }

func newRoundingEncoding(set Set, features Features, bits int) *roundingEncoding {
	e := &roundingEncoding{newIntegerEncoding(set, features, roundedCodings[bits])}
	if e.limitsStrands() {
		e.useStrands(roundedStrandNorm)
	}
	return e
}

// limitsStrands reports whether the weights are kept within [roundedStrandNorm].
func (e *roundingEncoding) limitsStrands() bool { return e.Bits == 8 && e.features.Has(strandSums) }

// pack rounds each output's weights to bytes, as it would a row of inputs.
func (e *roundingEncoding) pack(set Set, data *byte, col int, src View, scratch *Scratch) bool {
	inputs, groups := src.Cols, src.Cols/e.GroupInputs
	rounded := scratch.converted.Mat(src.Rows, abi.RoundedRowWords)
	zero := int32(128)
	if e.Bits == 8 {
		zero = e.zero
	}
	weights := scratch.readable(set, src)
	bounds := weights
	if e.limitsStrands() {
		bounds = roundedWeightLimits.bounds(set, weights, scratch)
	}
	set.roundToBytes(rounded, weights, bounds, groups, e.GroupInputs, abi.Shifter+float32(zero), correction{})

	slab := e.sections(data, inputs)
	for output := range src.Rows {
		for group := range groups {
			scale := headOf(rounded, output, group)[abi.GroupScale]
			if !(scale <= math.MaxFloat32) {
				return false
			}
			slab.stored.set(group, col+output, scale)
		}
		if e.Bits < 8 {
			e.narrow(&scratch.codes, rounded, output, inputs)
			e.packCodes(slab, col+output, &scratch.codes, 0)
		}
	}
	if e.Bits == 8 {
		words := panelOf[float32](data, groups+inputs/4).RowRange(groups, inputs/4)
		set.Transpose(words.Columns(col, src.Rows), rounded.Columns(0, inputs/4))
	}
	return true
}

// narrow sets dst to the codes of fewer bits that are nearest to a row of bytes, each of which is a level plus 128.
// A group's scale takes the sign that makes its largest weight the lowest level, which reaches furthest.
func (e *roundingEncoding) narrow(dst *Codes, rounded Mat, row, inputs int) {
	dst.Resize(e.Coding, 1, inputs)
	nearest := nearestCodes()[e.Bits]
	for group := range dst.Scales {
		wide := bytesOf(rounded, row, inputs)[group*e.GroupInputs:][:e.GroupInputs]
		codes, scale := &nearest.plain, nearest.unit*headOf(rounded, row, group)[abi.GroupScale]
		if bytes.IndexByte(wide, 128+abi.Int8Max) >= 0 {
			codes, scale = &nearest.negated, -scale
		}
		dst.Scales[group] = scale
		translate(dst.Codes[group*e.GroupInputs:], wide, codes)
	}
}

// translate sets each byte of dst to the table's entry for that byte of src, whose length is a multiple of 8.
// Loading spends much of its time here, so the loop is unrolled.
func translate(dst, src []byte, table *[256]byte) {
	for i := 0; i < len(src); i += 8 {
		to, from := (*[8]byte)(dst[i:]), (*[8]byte)(src[i:])
		to[0], to[1], to[2], to[3] = table[from[0]], table[from[1]], table[from[2]], table[from[3]]
		to[4], to[5], to[6], to[7] = table[from[4]], table[from[5]], table[from[6]], table[from[7]]
	}
}

// A nearestCode has the code that is nearest to each byte, and to its negation.
type nearestCode struct {
	plain, negated [256]byte
	unit           float32 // how many of a byte's levels make one of a code's
}

var nearestCodes = sync.OnceValue(func() (tables [8]*nearestCode) {
	for _, bits := range []int{4, 6} {
		coding, t := roundedCodings[bits], &nearestCode{unit: 1}
		if bits == 6 {
			t.unit = abi.Int8Max / 32.0
		}
		for b := range 256 {
			distance := func(code byte) float32 { return abs(t.unit*float32(coding.level(code)) - float32(b-128)) }
			for code := range byte(1 << bits) {
				if distance(code) < distance(t.plain[b]) {
					t.plain[b] = code
				}
			}
			t.negated[byte(-b)] = t.plain[b]
		}
		tables[bits] = t
	}
	return tables
})
