package simd

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// An int8Encoding rounds both factors to 8 bits, with four neighbouring inputs in each word. Each
// group of 32 inputs has a float32 scale, in every row of x and in every column of the weights.
// A group's sum is an exact integer, so every instruction set gives the same results.
//
// A slab of weights has a row for each word, and then a row of scales for each group.
// Package abi has the layout of a row of inputs.
type int8Encoding struct{ features Features }

const (
	groupInputs = abi.GroupInputs
	groupWords  = abi.GroupWords
	groupBytes  = (groupWords + 1) * panelRowBytes // Of weights, with their scales.
)

// Adding a shifter to a small float32 rounds it to an integer, which is then the sum's lowest byte.
const (
	signedShifter   = 0x1.8p23
	unsignedShifter = signedShifter + 128
)

// Without VNNI, x86 adds the products of two neighbouring inputs with their weights in 16 bits.
// A weight is stored as up to 255 there, so the two inputs must add up to at most 128. A group's
// scale is therefore at least this share of any such sum, with a margin for rounding. That makes
// the error on normal inputs a sixth larger, and saves those kernels one instruction in four.
// Every CPU rounds this way, so that all give the same results.
const inputPairFactor = (1 + 0x1p-20) / 128

func (int8Encoding) slabInputs() int          { return 4 * slabWords }
func (int8Encoding) words(inputs int) int     { return ceilDiv(inputs, groupInputs) * groupWords }
func (int8Encoding) rowWords() int            { return abi.Int8RowWords }
func (int8Encoding) slabBytes(inputs int) int { return ceilDiv(inputs, groupInputs) * groupBytes }

func (int8Encoding) encodeInputs(set Set, dst Mat, src View, scratch *Scratch) {
	set.roundInt8(dst, scratch.loadPadded(set, src, groupInputs), inputPairFactor, signedShifter)
}

// weightShifter returns the shifter that rounds a set's weights. x86 multiplies unsigned bytes by
// signed ones, so its weights are stored plus 128.
func weightShifter(set Set) float32 {
	if set == AVX2 || set == AVX512 {
		return unsignedShifter
	}
	return signedShifter
}

// pack rounds each output's weights as it would a row of inputs, and transposes the words.
func (e int8Encoding) pack(set Set, slab *byte, col int, src View, scratch *Scratch) bool {
	rounded := scratch.converted.Mat(src.Rows, abi.Int8RowWords)
	set.roundInt8(rounded, scratch.loadPadded(set, src, groupInputs), 0, weightShifter(set))

	words := e.words(src.Cols)
	scales := rounded.Columns(abi.Int8Scales, words/groupWords)
	dst := panelOf[float32](slab, words+scales.Cols).Columns(col, src.Rows)
	set.Transpose(dst.Top(words), rounded.Columns(0, words))
	set.Transpose(dst.RowRange(words, scales.Cols), scales)
	return allFinite(scales)
}

func (e int8Encoding) unpack(set Set, dst []float32, slab *byte, col int) {
	offset := byte(weightShifter(set) - signedShifter)
	words := panelOf[[4]byte](slab, e.words(len(dst)))
	scales := panelOf[float32](slab, words.Rows+1).RowRange(words.Rows, words.Rows/groupWords)
	for i := range dst {
		dst[i] = float32(int8(words.at(i/4, col)[i%4]-offset)) * *scales.at(i/groupInputs, col)
	}
}

func allFinite(m Mat) bool {
	for i := range m.Rows {
		for _, x := range m.Row(i) {
			if !(abs(x) <= math.MaxFloat32) {
				return false
			}
		}
	}
	return true
}

func (e int8Encoding) multiply(set Set, p slabProduct, _ *Scratch) {
	set.mulInt8(e.features, p.dst, p.addend, p.x, p.w, p.ahead, p.pace(groupBytes))
}

// roundInt8Go rounds each row of x, which is whole groups, to a row of dst. A NaN or an infinity
// makes its group's scale one too, and the group's bytes are then unspecified.
func roundInt8Go(dst, x Mat, pairFactor, shifter float32) {
	offset := int32(shifter - signedShifter)
	for i := range x.Rows {
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(dst.at(i, 0))), x.Cols)
		for group := range x.Cols / groupInputs {
			values := x.Row(i)[group*groupInputs:][:groupInputs]
			scale := groupScale(values, pairFactor)
			inverse := 1 / scale
			var sum int32
			for k, value := range values {
				rounded := int32(math.RoundToEven(float64(value)*float64(inverse))) + offset
				bytes[group*groupInputs+k] = byte(rounded)
				sum += rounded
			}
			*dst.at(i, abi.Int8Scales+group) = scale
			*wordsAs[int32](dst).at(i, abi.Int8Corrections+group) = -128 * sum
		}
	}
}

// groupScale returns the least scale that leaves each value within 127, and each pair of neighbours
// within 1/pairFactor. It is NaN if any value is.
func groupScale(values []float32, pairFactor float32) float32 {
	scale := float32(abi.Int8MinScale)
	for k, value := range values {
		// The conversions keep the compiler from fusing these, which the kernels do not.
		pairSum := float32(value*pairFactor) + float32(values[k^1]*pairFactor)
		scale = max(scale, abs(value*(1.0/abi.Int8Max)), abs(pairSum))
	}
	return scale
}

func mulInt8Go(dst, addend, x Mat, w *byte, _ uintptr, _ int) {
	groups := x.Cols / groupWords
	weights := panelOf[[4]int8](w, x.Cols)
	weightScales := panelOf[float32](w, x.Cols+groups).RowRange(x.Cols, groups)
	for i := range dst.Rows {
		totals := dst.Row(i)
		copy(totals, addend.Row(i))
		for group := range groups {
			var sums [PanelCols]int32
			for k := group * groupWords; k < (group+1)*groupWords; k++ {
				addByteDots(&sums, *wordsAs[[4]int8](x).at(i, k), weights.Row(k))
			}
			inputScale := *x.at(i, abi.Int8Scales+group)
			for j, weightScale := range weightScales.Row(group) {
				// In float64 the last product is exact, as it is in a fused multiply-add.
				scale := float32(inputScale * weightScale)
				totals[j] = float32(float64(totals[j]) + float64(sums[j])*float64(scale))
			}
		}
	}
}

// addByteDots adds the dot product of x with each word of w to that word's sum.
func addByteDots(sums *[PanelCols]int32, x [4]int8, w [][4]int8) {
	x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
	for j := range w[:PanelCols] {
		sums[j] += x0*int32(w[j][0]) + x1*int32(w[j][1]) + x2*int32(w[j][2]) + x3*int32(w[j][3])
	}
}
