package simd

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A strandRounding rounds the inputs on x86 without VNNI, for levels that are too wide for short sums.
//
// There an instruction multiplies bytes and adds each two neighbouring products in 16 bits, and it takes another
// to widen those. So the kernels widen only once in a round. Each half of a word then sums a strand of eight
// inputs: the low half takes the first two of every four, and the high half takes the other two.
//
// A strand's sum must fit in 16 bits, which limits how finely its inputs can be rounded. But the widening
// multiplies each half by a whole number for free, so every strand has a scale of its own: that factor times its
// group's scale. A huge input then coarsens only seven others, which more than makes up for the limit.
type strandRounding struct {
	limits strandLimits
	zero   int32 // the byte of a weight whose level is 0
}

// strandLimits has the factors that turn some measures of a strand into bounds. A bound is the least magnitude
// that may be rounded to 127.
type strandLimits struct {
	pair float32 // for the sum of two neighbours

	// These are for the sum of the magnitudes, and for the Euclidean norm. Either limit is enough.
	sum, norm float32
}

// Rounding moves each input of a strand by up to a half, which can add so much to those measures.
// The last digit covers the errors of float32.
const (
	strandInputs = abi.RoundInputs / 2
	sumMargin    = strandInputs/2 + 0.01
	normMargin   = math.Sqrt2 + 0.01
)

// newStrandRounding returns the rounding for weights whose levels have at most some magnitude, and whose
// strands have at most some norm.
func newStrandRounding(zero int32, largestLevel, largestNorm float64) strandRounding {
	r := strandRounding{zero: zero}
	r.limits.sum = float32(abi.Int8Max / (math.MaxInt16/largestLevel - sumMargin))
	r.limits.norm = float32(abi.Int8Max / (math.MaxInt16/largestNorm - normMargin))
	fillsBytes := zero == 128
	if fillsBytes {
		// The sum of two products would saturate if the bytes were 255 and the inputs added up to more than 128.
		r.limits.pair = abi.Int8Max / 127.99
	}
	return r
}

func (r strandRounding) round(set Set, dst, x Mat, groupInputs int, scratch *Scratch) {
	bounds := scratch.bounds.Mat(x.Rows, x.Cols)
	set.boundStrands(strandSums, bounds, x, r.limits)
	set.roundStrands(strandSums, dst, x, bounds, x.Cols/groupInputs, groupInputs, -r.zero)
}

// strandOf returns the positions of a strand's inputs in their round.
func strandOf(half int) [strandInputs]int {
	first := 2 * half
	return [...]int{first, first + 1, first + 4, first + 5, first + 8, first + 9, first + 12, first + 13}
}

// boundStrandsGo sets each element of dst to the least bound that keeps its strand of x within 127 and within
// the limits. A NaN or an infinity makes the bound one too.
func boundStrandsGo(dst, x Mat, limits strandLimits) {
	for i := range x.Rows {
		bounds, rounds := dst.Split(i, abi.RoundInputs), x.Split(i, abi.RoundInputs)
		for round := range rounds.Rows {
			for half := range 2 {
				bound := limits.bound(rounds.Row(round), half)
				for _, k := range strandOf(half) {
					bounds.Row(round)[k] = bound
				}
			}
		}
	}
}

func (limits strandLimits) bound(round []float32, half int) float32 {
	var peak float32
	var sum, squares float64
	for _, k := range strandOf(half) {
		peak = max(peak, abs(round[k]), abs(round[k]*limits.pair+round[k^1]*limits.pair))
		sum += math.Abs(float64(round[k]))
		squares += float64(round[k]) * float64(round[k])
	}
	return max(peak, min(float32(sum)*limits.sum, float32(math.Sqrt(squares))*limits.norm))
}

// roundStrandsGo rounds each row of x to a row of dst, given the bounds of its strands. Every round gets a head.
func roundStrandsGo(dst, x, bounds Mat, groups, groupInputs int, negatedZero int32) {
	for i := range x.Rows {
		bytes := bytesOf(dst, i, x.Cols)
		for first := 0; first < groups*groupInputs; first += abi.RoundInputs {
			largest := largestMagnitude(bounds.Split(i, groupInputs).Row(first / groupInputs))
			scale := max(largest*(1.0/abi.Int8Max)/abi.LargestStrandFactor, abi.Int8MinScale)
			inverseScale := 1 / scale

			head := headOf(dst, i, first/abi.RoundInputs)
			head[abi.GroupScale] = scale
			for half := range 2 {
				leastScale := *bounds.at(i, first+strandOf(half)[0]) * (1.0 / abi.Int8Max)
				factor := max(float32(math.Ceil(float64(leastScale*inverseScale))), 1)
				var sum int32
				for _, k := range strandOf(half) {
					level := nearestLevel(*x.at(i, first+k), inverseScale/factor)
					bytes[first+k] = byte(level)
					sum += level
				}
				halvesOf(&head[abi.StrandFactors])[half] = int16(factor)
				halvesOf(&head[abi.GroupCorrection])[half] = int16(sum * negatedZero)
			}
		}
	}
}

func halvesOf(word *float32) *[2]int16 { return (*[2]int16)(unsafe.Pointer(word)) }
