package simd

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// An integerEncoding rounds the inputs to 8 bits, with a scale for each of the weights' groups, and sums each
// group's products exactly. Package abi has the layout of a row of inputs.
type integerEncoding struct {
	codeSlabs
	features Features

	// pairFactor is the least scale of a group of inputs, as a share of the sum of any two neighbours.
	pairFactor float32
}

func newIntegerEncoding(set Set, features Features, coding Coding) integerEncoding {
	e := integerEncoding{codeSlabs: newCodeSlabs(set, coding, 4*slabWords), features: features}
	if e.zero == 128 && set.limitsPairs(features) {
		e.pairFactor = (1 + 0x1p-20) / 128 // with a margin for rounding
	}
	return e
}

// limitsPairs reports whether the products of two neighbouring inputs are added in 16 bits, as on x86 without VNNI.
// If a weight's byte can be as large as 255, those inputs must then add up to at most 128. That makes their
// error a quarter larger.
func (set Set) limitsPairs(features Features) bool {
	return set.hasUnsignedBytes() && !features.Has(VNNI)
}

// Adding this to a small float32 rounds it to an integer, which is then the sum's lowest byte.
const shifter = 0x1.8p23

func (*integerEncoding) words(inputs int) int { return inputs / 4 }
func (*integerEncoding) rowWords() int        { return abi.RoundedRowWords }

func (e *integerEncoding) encodeInputs(set Set, dst Mat, src View, scratch *Scratch) {
	x := scratch.readable(set, src)
	set.roundToBytes(dst, x, x.Cols/e.GroupInputs, e.GroupInputs, e.pairFactor, shifter, -e.zero)
}

func (e *integerEncoding) multiply(set Set, p slabProduct, scratch *Scratch) {
	// From this many rows on, decoding the weights once costs less than doing so for each tile.
	const manyRows = 9
	slab := e.sections(p.w, 4*p.x.Cols)
	scales := e.scales(&slab, scratch).Top(slab.groups)
	var offsets int
	if e.HasOffsets {
		offsets = slab.groups * panelRowBytes
	}

	kernel, codes := Set.mulCodes8, slab.codes.p
	switch {
	case e.Bits == 8 || p.dst.Rows >= manyRows:
		codes = e.bytes(&slab, scratch)
	case e.Bits == 4:
		kernel = Set.mulCodes4
	case e.Bits == 6:
		kernel = Set.mulCodes6
	}
	pace := p.pace(e.whole.roundBytes)
	kernel(set, e.features, p.dst, p.addend, p.x, codes, p.ahead, pace, scales, offsets, e.GroupInputs/4, &e.table)
}

// headOf returns the head of a group, in a row of rounded inputs.
func headOf(x Mat, row, group int) *[abi.GroupHeadWords]float32 {
	return (*[abi.GroupHeadWords]float32)(unsafe.Pointer(x.at(row, slabWords+group*abi.GroupHeadWords)))
}

// bytesOf returns the first n bytes of a row of rounded inputs.
func bytesOf(x Mat, row, n int) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(x.at(row, 0))), n) }

// roundToBytesGo rounds each row of x to a row of dst. A NaN or an infinity makes its group's scale one too,
// and the group's bytes are then unspecified.
func roundToBytesGo(dst, x Mat, groups, groupInputs int, pairFactor, shift float32, minusZero int32) {
	for i := range x.Rows {
		bytes := bytesOf(dst, i, x.Cols)
		for group := range groups {
			values := x.Row(i)[group*groupInputs:][:groupInputs]
			scale := groupScale(values, pairFactor)
			inverse := 1 / scale
			var sum int32
			for k, value := range values {
				level := int32(math.RoundToEven(float64(value) * float64(inverse)))
				bytes[group*groupInputs+k] = byte(level + int32(shift-shifter))
				sum += level
			}
			head := headOf(dst, i, group)
			head[abi.GroupScale] = scale
			*(*int32)(unsafe.Pointer(&head[abi.GroupCorrection])) = minusZero * sum
			head[abi.GroupSum] = float32(sum) * scale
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

func mulCodes4Go(dst, addend, x Mat, w *uint32, _ uintptr, _ int, scales Mat, offsets, groupWords int, t *codeTable) {
	mulCodesGo(4, dst, addend, x, w, scales, offsets, groupWords, t)
}

func mulCodes6Go(dst, addend, x Mat, w *uint32, _ uintptr, _ int, scales Mat, offsets, groupWords int, t *codeTable) {
	mulCodesGo(6, dst, addend, x, w, scales, offsets, groupWords, t)
}

func mulCodes8Go(dst, addend, x Mat, w *uint32, _ uintptr, _ int, scales Mat, offsets, groupWords int, t *codeTable) {
	mulCodesGo(8, dst, addend, x, w, scales, offsets, groupWords, t)
}

func mulCodesGo(bits int, dst, addend, x Mat, w *uint32, scales Mat, offsets, groupWords int, table *codeTable) {
	weights := panelOf[[4]int8]((*byte)(unsafe.Pointer(w)), x.Cols)
	if bits < 8 {
		var expanded [slabWords * PanelCols]float32
		words := MatOf(expanded[:], x.Cols, PanelCols, PanelCols)
		expandGo(bits, words, w, table)
		weights = wordsAs[[4]int8](words)
	}
	for i := range dst.Rows {
		totals := dst.Row(i)
		copy(totals, addend.Row(i))
		for group := range scales.Rows {
			var sums [PanelCols]int32
			for k := group * groupWords; k < (group+1)*groupWords; k++ {
				addByteDots(&sums, *wordsAs[[4]int8](x).at(i, k), weights.Row(k))
			}
			head := headOf(x, i, group)
			correction := *(*int32)(unsafe.Pointer(&head[abi.GroupCorrection]))
			for j, weightScale := range scales.Row(group) {
				totals[j] = fused(float32(sums[j]+correction), head[abi.GroupScale]*weightScale, totals[j])
				if offsets != 0 {
					totals[j] = fused(*scales.at(group+offsets/panelRowBytes, j), head[abi.GroupSum], totals[j])
				}
			}
		}
	}
}

// fused returns x·y + z. In float64 the product is exact, as it is in a fused multiply-add.
func fused(x, y, z float32) float32 { return float32(float64(x)*float64(y) + float64(z)) }

// addByteDots adds the dot product of x with each word of w to that word's sum.
func addByteDots(sums *[PanelCols]int32, x [4]int8, w [][4]int8) {
	x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
	for j := range w[:PanelCols] {
		sums[j] += x0*int32(w[j][0]) + x1*int32(w[j][1]) + x2*int32(w[j][2]) + x3*int32(w[j][3])
	}
}
