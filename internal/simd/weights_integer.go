package simd

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// An integerEncoding rounds the inputs to 8 bits, with a scale for each of the weights' groups or for each strand,
// and sums each group's products exactly. Package abi has the layout of a row of inputs.
type integerEncoding struct {
	codeSlabs
	features Features

	rounding inputRounding

	// The kernels sum the products of the inputs with each level's distance from the centre, which is 0
	// unless the sums are short. They add the centre's share with the offsets.
	centre int32
}

// An inputRounding rounds each row of x to a row of bytes and heads in dst.
type inputRounding interface {
	round(set Set, dst, x Mat, groupInputs int, scratch *Scratch)
}

// A correction says how to make the word that a group's sums start from. A weight's byte is its level plus a
// constant, so the products are too large by that constant times the sum of the inputs. The word cancels that.
//
// With short sums, each half of the word has a sum of its own. The low half takes the first two of every four
// inputs, and the high half takes the other two.
type correction struct{ lowFactor, lowMask, highFactor int32 }

// word returns it, given the sums of the inputs that belong to each half.
func (c correction) word(lowSum, highSum int32) int32 {
	low := (lowSum * c.lowFactor) & c.lowMask
	high := highSum * c.highFactor
	return low + high
}

// A groupRounding gives all the inputs of a group the same scale.
type groupRounding struct{ correction correction }

func (r groupRounding) round(set Set, dst, x Mat, groupInputs int, _ *Scratch) {
	set.roundToBytes(dst, x, x.Cols/groupInputs, groupInputs, r.correction)
}

func newIntegerEncoding(set Set, features Features, coding Coding) integerEncoding {
	e := integerEncoding{codeSlabs: newCodeSlabs(set, coding, 4*slabWords), features: features}
	sumsIn16Bits := set.hasUnsignedBytes() && !features.Has(VNNI)
	switch {
	case !sumsIn16Bits:
		e.rounding = groupRounding{correction: correction{lowFactor: -e.zero, lowMask: -1, highFactor: -e.zero}}
	case coding.fitsShortSums():
		e.useShortSums()
	case coding.HasOffsets:
		panic("simd: levels with offsets must fit short sums")
	default:
		// A strand's norm is largest if all its levels are.
		largestNorm := float64(coding.largestLevel(0)) * math.Sqrt(strandInputs)
		e.useStrands(largestNorm)
	}
	return e
}

// fitsShortSums reports whether each half of a word can sum its half of a group's products. The sums may wrap
// around on the way, so only their last values matter. Q5_K and Q6_K just fit, with 32,512.
func (c *Coding) fitsShortSums() bool {
	largestSum := c.largestLevel(c.centre()) * abi.Int8Max * c.GroupInputs / 2
	return c.hasConsecutiveLevels() && largestSum <= math.MaxInt16
}

// centre returns the level that short sums count from. Only offsets can make up for one that is not 0.
func (c *Coding) centre() int {
	if !c.HasOffsets {
		return 0
	}
	lowest, highest := c.levelRange()
	return (lowest + highest + 1) / 2
}

// useShortSums has the kernels keep two sums of 16 bits in each word until a group ends.
func (e *integerEncoding) useShortSums() {
	e.features |= shortSums
	e.centre = int32(e.Coding.centre())
	factor := -(e.zero + e.centre)
	e.rounding = groupRounding{correction: correction{lowFactor: factor, lowMask: 0xffff, highFactor: factor << 16}}
}

// useStrands has the kernels keep sums of 16 bits for one round at a time, given the largest norm of a strand's levels.
func (e *integerEncoding) useStrands(largestNorm float64) {
	e.features |= strandSums
	e.rounding = newStrandRounding(e.zero, float64(e.largestLevel(0)), largestNorm)
}

func (*integerEncoding) words(inputs int) int { return inputs / 4 }
func (*integerEncoding) rowWords() int        { return abi.RoundedRowWords }

func (e *integerEncoding) encodeInputs(set Set, dst Mat, src View, scratch *Scratch) {
	e.rounding.round(set, dst, scratch.readable(set, src), e.GroupInputs, scratch)
}

// A step reads the slabs in order, and does so fastest if it prefetches less than a slab ahead. These are the best
// distances in bytes on Zen 3 and on Zen 5. NEON's has not been measured, and 0 leaves it a whole slab ahead.
var stepLeads = [...]uintptr{AVX2: 768, AVX512: 6144, NEON: 0}

func (e *integerEncoding) multiply(set Set, p slabProduct, scratch *Scratch) {
	// From this many rows on, decoding the weights once costs less than doing so for each tile.
	const manyRows = 9
	inBlocks := e.features.Has(MatrixInt8) && p.dst.Rows >= blockRows
	hasUnpairedRow := p.dst.Rows%2 == 1
	if inBlocks && hasUnpairedRow {
		// Blocks take the rows in pairs. The sums are exact, so a row has the same bits from either kernel.
		last := p.dst.Rows - 1
		e.multiply(set, p.rowRange(0, last), scratch)
		e.multiply(set, p.rowRange(last, 1), scratch)
		return
	}
	slab := e.sections(p.w, 4*p.x.Cols)
	w := slabCodes{
		codes:      slab.codes.p,
		table:      &e.table,
		groupWords: e.GroupInputs / 4,
	}
	if e.HasOffsets {
		w.offsets = slab.groups * panelRowBytes
	}

	kernel := Set.mulCodes8
	switch {
	case inBlocks:
		paired := scratch.loaded.panel(p.x.Cols) // Narrow codes are expanded there too, and paired in place.
		set.pairWords(e.features, paired, e.bytes(&slab, scratch))
		kernel, w.codes = Set.mulBlocks, wordsAs[uint32](paired).p
	case e.Bits == 8 || p.dst.Rows >= manyRows:
		w.codes = e.bytes(&slab, scratch)
	case e.Bits == 4:
		kernel = Set.mulCodes4
	case e.Bits == 6:
		kernel = Set.mulCodes6
	}
	lead := stepLeads[set]
	isStep := p.dst.Rows == 1
	if isStep && lead > 0 {
		p.ahead = uintptr(unsafe.Pointer(slab.codes.p)) + lead
	}
	scales := e.scales(&slab, scratch).Top(slab.groups)
	totals := scratch.totals.panel(abi.SpilledRows).p
	pace := p.pace(e.whole.roundBytes)
	kernel(set, e.features, p.dst, p.addend, p.x, scales, totals, p.ahead, pace, w, float32(e.centre))
}

// A slabCodes tells a kernel how to read the codes of a slab.
type slabCodes struct {
	codes      *uint32
	table      *codeTable
	groupWords int
	offsets    int // how many bytes after the scales they lie, or 0 if there are none
}

// headOf returns the head of a group, in a row of rounded inputs.
func headOf(x Mat, row, group int) *[abi.GroupHeadWords]float32 {
	return (*[abi.GroupHeadWords]float32)(unsafe.Pointer(x.at(row, slabWords+group*abi.GroupHeadWords)))
}

// bytesOf returns the first n bytes of a row of rounded inputs.
func bytesOf(x Mat, row, n int) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(x.at(row, 0))), n) }

// roundToBytesGo rounds each row of x to a row of dst. A NaN or an infinity makes its group's scale one too,
// and the group's bytes are then unspecified.
func roundToBytesGo(dst, x Mat, groups, groupInputs int, c correction) {
	for i := range x.Rows {
		bytes := bytesOf(dst, i, x.Cols)
		for group := range groups {
			values := x.Row(i)[group*groupInputs:][:groupInputs]
			scale := max(largestMagnitude(values)*(1.0/abi.Int8Max), abi.Int8MinScale)
			inverse := 1 / scale
			var lowSum, highSum int32
			for k, value := range values {
				level := nearestLevel(value, inverse)
				bytes[group*groupInputs+k] = byte(level)
				if k%4 < 2 {
					lowSum += level
				} else {
					highSum += level
				}
			}
			head := headOf(dst, i, group)
			head[abi.GroupScale] = scale
			*(*int32)(unsafe.Pointer(&head[abi.GroupCorrection])) = c.word(lowSum, highSum)
			head[abi.GroupSum] = float32(lowSum+highSum) * scale
		}
	}
}

// largestMagnitude returns the largest absolute value, or NaN if any value is NaN.
func largestMagnitude(values []float32) (largest float32) {
	for _, value := range values {
		largest = max(largest, abs(value))
	}
	return largest
}

// nearestLevel returns the whole number that is nearest to the exact product of a value and the inverse of its scale.
func nearestLevel(value, inverse float32) int32 {
	return int32(math.RoundToEven(float64(value) * float64(inverse)))
}

func mulCodes4Go(dst, addend, x, scales Mat, _ *float32, _ uintptr, _ int, w slabCodes, _ float32) {
	mulCodesGo(4, dst, addend, x, scales, w)
}

func mulCodes6Go(dst, addend, x, scales Mat, _ *float32, _ uintptr, _ int, w slabCodes, _ float32) {
	mulCodesGo(6, dst, addend, x, scales, w)
}

func mulCodes8Go(dst, addend, x, scales Mat, _ *float32, _ uintptr, _ int, w slabCodes, _ float32) {
	mulCodesGo(8, dst, addend, x, scales, w)
}

func mulCodesGo(bits int, dst, addend, x, scales Mat, w slabCodes) {
	weights := panelOf[[4]int8]((*byte)(unsafe.Pointer(w.codes)), x.Cols)
	if bits < 8 {
		var expanded [slabWords * PanelCols]float32
		words := MatOf(expanded[:], x.Cols, PanelCols, PanelCols)
		expandGo(bits, words, w.codes, w.table)
		weights = wordsAs[[4]int8](words)
	}
	for i := range dst.Rows {
		totals := dst.Row(i)
		copy(totals, addend.Row(i))
		for group := range scales.Rows {
			var sums [PanelCols]int32
			for k := group * w.groupWords; k < (group+1)*w.groupWords; k++ {
				addByteDots(&sums, *wordsAs[[4]int8](x).at(i, k), weights.Row(k))
			}
			head := headOf(x, i, group)
			start := *(*int32)(unsafe.Pointer(&head[abi.GroupCorrection]))
			for j, weightScale := range scales.Row(group) {
				totals[j] = fused(float32(sums[j]+start), head[abi.GroupScale]*weightScale, totals[j])
				if w.offsets != 0 {
					totals[j] = fused(*scales.at(group+w.offsets/panelRowBytes, j), head[abi.GroupSum], totals[j])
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
