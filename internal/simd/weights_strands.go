package simd

import (
	"math"
	"unsafe"

	"github.com/linattn/linattn/internal/simd/abi"
)

// A strandRounding rounds the inputs on x86 without VNNI, for levels that do not fit short sums.
//
// There one instruction multiplies bytes, and adds each two neighbouring products in 16 bits. Widening those to 32
// bits would cost another instruction each time, so the kernels add a round's products in 16 bits and widen once.
// Each half of a word then sums a strand of eight inputs: the low half takes the first two of every four, and the
// high half takes the other two. For each strand, a group's sum gains
//
//	factor · int16(correction + Σ byte·input)
//
// A strand's sum must fit in 16 bits, which limits how finely its inputs can be rounded. But the widening multiplies
// by the factor for free, so every strand has a scale of its own: its factor times its group's scale. A huge input
// then coarsens only seven others. Real activations gain by that, though inputs that are all of one size lose.
type strandRounding struct {
	limits strandLimits
	zero   int32 // the byte of a weight whose level is 0
}

// strandLimits has the factors that turn some measures of a strand into the least scales that keep its sum in range.
type strandLimits struct {
	pair float32 // for the sum of two neighbours

	// These are for the sum of the magnitudes, and for the Euclidean norm. Either limit is enough, since |w·x| is
	// at most max|w|·Σ|x|, and also at most ‖w‖·‖x‖.
	sum, norm float32
}

const strandInputs = abi.RoundInputs / 2

// Rounding moves each input of a strand by up to ½, which adds at most 8·½ to the sum and √8·½ to the norm.
// The 0.01 covers the errors of float32.
const (
	sumMargin  = strandInputs/2 + 0.01
	normMargin = math.Sqrt2 + 0.01
)

// newStrandRounding returns the rounding for weights whose levels have at most some magnitude, and whose
// strands have at most some norm.
func newStrandRounding(zero int32, largestLevel, largestNorm float64) strandRounding {
	r := strandRounding{zero: zero}
	r.limits.sum = float32(1 / (math.MaxInt16/largestLevel - sumMargin))
	r.limits.norm = float32(1 / (math.MaxInt16/largestNorm - normMargin))
	fillsBytes := zero == 128
	if fillsBytes {
		// The sum of two products would saturate if the bytes were 255 and the inputs added up to more than 128.
		r.limits.pair = 1 / 127.99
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

// boundStrandsGo sets each element of dst to the least scale that keeps its strand of x within 127 and within
// the limits. That is called its bound. A NaN or an infinity makes the bound one too.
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
		input, neighbour := round[k], round[k^1]
		byInput := abs(input * (1.0 / abi.Int8Max))
		byPair := abs(input*limits.pair + neighbour*limits.pair)
		peak = max(peak, byInput, byPair)
		sum += math.Abs(float64(input))
		squares += float64(input) * float64(input)
	}
	bySum := float32(sum * float64(limits.sum))
	byNorm := float32(math.Sqrt(squares) * float64(limits.norm))
	return max(peak, min(bySum, byNorm))
}

// roundStrandsGo rounds each row of x to a row of dst, given the bounds of its strands. Every round gets a head.
func roundStrandsGo(dst, x, bounds Mat, groups, groupInputs int, negatedZero int32) {
	for i := range x.Rows {
		bytes := bytesOf(dst, i, x.Cols)
		for first := 0; first < groups*groupInputs; first += abi.RoundInputs {
			largest := largestMagnitude(bounds.Split(i, groupInputs).Row(first / groupInputs))
			scale := max(largest/abi.LargestStrandFactor, abi.Int8MinScale)
			inverseScale := 1 / scale

			head := headOf(dst, i, first/abi.RoundInputs)
			head[abi.GroupScale] = scale
			for half := range 2 {
				bound := *bounds.at(i, first+strandOf(half)[0])
				factor := max(float32(math.Ceil(float64(bound*inverseScale))), 1)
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
