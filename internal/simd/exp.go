package simd

import (
	"math"

	"github.com/linattn/linattn/internal/simd/abi"
)

// An expTable has the constants of the exponential. Package abi says what each is.
type expTable [abi.ExpTableLen]float32

var expConstants = expTable{
	abi.ExpFloor:     -88,
	abi.ExpLog2e:     math.Log2E,
	abi.ExpShifter:   0x1.8p23 + 127,
	abi.ExpUnshifter: -(0x1.8p23 + 127),
	abi.ExpLn2High:   -0x1.62ep-1,
	abi.ExpLn2Low:    0x1.62ep-1 - math.Ln2,
	abi.ExpFaint:     -0x1p-12,
	abi.SiLUFloor:    -256,

	// Each series fills the positions from its own on.
	abi.LogSeries: 0x1p-14 / 15, 0x1p-12 / 13, 0x1p-10 / 11, 0x1p-8 / 9,
	0x1p-6 / 7, 0x1p-4 / 5, 0x1p-2 / 3, 1,
	abi.ExpSeries: 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2,
}

// smallestNormal is the least positive float32 that is not subnormal.
const smallestNormal = 0x1p-126

// Exp sets dst[i] = exp(min(x[i], 0)), to about one unit in the last place, or
// to 0 where that is subnormal. NaN stays NaN. dst may be x.
func (set Set) Exp(dst, x []float32) {
	if len(x) > longestCall {
		half := len(x) / 2
		set.Exp(dst[:half], x[:half])
		set.Exp(dst[half:], x[half:])
		return
	}
	raceRead(RowOf(x))
	raceWrite(RowOf(dst))
	set.exp(RowOf(dst), RowOf(x), &expConstants)
}

// ExpRows is [Set.Exp] for a few rows.
func (set Set) ExpRows(dst, x Mat) {
	if dst.Stride == x.Cols && x.Stride == x.Cols {
		// Rows with no gap between them are one long row, which fills the vectors better.
		dst, x = dst.InOneRow(), x.InOneRow()
	}
	set.exp(dst, x, &expConstants)
}

func expGo(dst, x Mat, table *expTable) {
	for i := range x.Rows {
		out := dst.Row(i)
		for j, v := range x.Row(i) {
			power, rest := table.split(v)
			out[j] = power + power*rest
			if out[j] < smallestNormal {
				out[j] = 0
			}
		}
	}
}

// Decays is [Set.ExpRows], and also adds the sum of the rows of x to the row sums.
func (set Set) Decays(dst, sums, x Mat) {
	if x.Cols == 1 {
		// A column would fill only one lane of each vector.
		addRowsGo(sums, x)
		set.ExpRows(dst, x)
		return
	}
	set.decays(dst, sums, x, &expConstants)
}

func decaysGo(dst, sums, x Mat, table *expTable) {
	addRowsGo(sums, x)
	expGo(dst, x, table)
}

// ExpParts writes exp(min(x[i], 0)) in two parts, which together are more exact than one float32.
// dst[0][i] is a power of two or zero, dst[1][i] is the rest, and dst[2][i] is their rounded sum.
// Near x = 0 the parts are 1 and expm1(x).
func (set Set) ExpParts(dst Mat, x []float32) { set.expParts(dst, RowOf(x), &expConstants) }

func expPartsGo(dst, x Mat, table *expTable) {
	for i, v := range x.Row(0) {
		power, rest := table.split(v)
		*dst.at(0, i) = power
		*dst.at(1, i) = power * rest
		*dst.at(2, i) = power + power*rest
	}
}

// TakeDecay turns x, the pending log decay of each row of a state, into the factor
// dst[0] to apply now, and leaves in x what is then still pending.
//
// Its purpose is to keep rounding errors that lean the same way in every chunk from adding up.
// There are two kinds. The factor itself is rounded, so what that loses stays in x. And the
// state times a factor very near 1 is rounded badly, since it moves by only a few units in the
// last place. So a log decay above -2⁻¹² stays pending in full until it has grown, and TakeDecay
// reports whether any did.
//
// What is written to the state meanwhile must be spared the decay that was put off. dst[1] is the
// factor that makes up for it: 1 - x in those rows, and 1 in the others.
func (set Set) TakeDecay(dst Mat, x []float32) (deferred bool) {
	var sum float32
	set.takeDecay(dst, RowOf(x), &expConstants, &sum)
	return sum != 0
}

func takeDecayGo(dst, x Mat, table *expTable, sum *float32) {
	pending := x.Row(0)
	for i, due := range pending {
		var kept float32
		if due > table[abi.ExpFaint] {
			kept, due = min(due, 0), 0
		}
		power, rest := table.split(due)
		low := float32(power * rest)
		decay := power + low
		lost := power - decay + low
		*dst.at(0, i) = decay
		*dst.at(1, i) = 1 - kept
		pending[i] = kept + lost
		*sum += kept
	}
}

// split returns exp(min(x, 0)) as power·(1 + rest).
func (t *expTable) split(x float32) (power, rest float32) {
	if x > 0 {
		x = 0
	} else if x < t[abi.ExpFloor] {
		x = t[abi.ExpFloor]
	}

	// n is x/ln 2 rounded to an integer, and r is what remains of x.
	shifted := x*t[abi.ExpLog2e] + t[abi.ExpShifter]
	n := shifted + t[abi.ExpUnshifter]
	r := x + n*t[abi.ExpLn2High] + n*t[abi.ExpLn2Low]
	s := t[abi.ExpSeries:]
	series := ((((s[0]*r+s[1])*r+s[2])*r+s[3])*r+s[4])*r + s[5]

	// The low bits of shifted hold n + 127, which is the exponent field of 2ⁿ.
	const fractionBits = 23
	power = math.Float32frombits(math.Float32bits(shifted) << fractionBits)
	return power, r + r*r*series
}
