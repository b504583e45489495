package simd

import "math"

// An expTable holds the constants of exp(x) = 2ⁿ·(1 + r + r²·series(r)), where
// r = x - n·ln 2.
type expTable struct {
	floor              float32 // gives n = -127, whose exponent field makes 2ⁿ zero
	log2e              float32
	shifter, unshifter float32 // adding the first leaves n + 127 in the low bits
	ln2High, ln2Low    float32 // negated; n times the first is exact
	// For Settle: the smallest sum, a factor that makes any distance from it at
	// least 1, and their product, negated.
	smallest, steep, steepSmallest float32
	series                         [6]float32
}

var expConstants = expTable{
	floor: -88, log2e: math.Log2E,
	shifter: 0x1.8p23 + 127, unshifter: -(0x1.8p23 + 127),
	ln2High: -0x1.62ep-1, ln2Low: 0x1.62ep-1 - math.Ln2,
	smallest: -0x1p-12, steep: 0x1p100, steepSmallest: 0x1p88,
	series: [6]float32{1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2},
}

// Exp sets dst[i] = exp(min(x[i], 0)), to about one unit in the last place, or
// to 0 where that is subnormal. NaN stays NaN. dst may be x.
func Exp(dst, x []float32) {
	raceRead(RowOf(x))
	raceWrite(RowOf(dst))
	exp(RowOf(dst), RowOf(x), &expConstants)
}

func expGo(dst, x Mat, table *expTable) {
	out := dst.Row(0)
	for i, v := range x.Row(0) {
		power, rest := table.split(v)
		if out[i] = power + power*rest; out[i] < 0x1p-126 {
			out[i] = 0
		}
	}
}

// ExpParts writes exp(min(x[i], 0)) as the sum of dst[0][i], a power of two or
// zero, and dst[1][i]. Near x = 0 the parts are 1 and expm1(x).
func ExpParts(dst Mat, x []float32) { expParts(dst, RowOf(x), &expConstants) }

func expPartsGo(dst, x Mat, table *expTable) {
	for i, v := range x.Row(0) {
		power, rest := table.split(v)
		*dst.at(0, i), *dst.at(1, i) = power, power*rest
	}
}

// Settle turns x, the log decay that each row of a state is owed, into the
// factor dst[0] to apply now, and leaves in x what is then still owed.
//
// Rounding errors that lean the same way in every chunk would add up, and there
// are two kinds. That of the factor itself stays in x. That of the product arises
// when the state moves by only a few units in the last place, so a sum above
// -2⁻¹² stays owed in full until it has grown. Settle reports whether any did.
// What is written to the state meanwhile must be spared that decay: dst[1] is the
// factor that makes up for it, 1 - x there and 1 elsewhere.
func Settle(dst Mat, x []float32) (deferred bool) {
	var sum float32
	settle(dst, RowOf(x), &expConstants, &sum)
	return sum != 0
}

func settleGo(dst, x Mat, table *expTable, sum *float32) {
	owed := x.Row(0)
	for i, due := range owed {
		var kept float32
		if due >= table.smallest {
			kept, due = min(due, 0), 0
		}
		power, rest := table.split(due)
		low := float32(power * rest)
		decay := power + low
		*dst.at(0, i), *dst.at(1, i), owed[i] = decay, 1-kept, kept+(power-decay+low)
		*sum += kept
	}
}

// split returns exp(min(x, 0)) as power·(1 + rest).
func (t *expTable) split(x float32) (power, rest float32) {
	if x > 0 {
		x = 0
	} else if x < t.floor {
		x = t.floor
	}
	shifted := x*t.log2e + t.shifter
	n := shifted + t.unshifter
	r := x + n*t.ln2High + n*t.ln2Low
	s := &t.series
	series := ((((s[0]*r+s[1])*r+s[2])*r+s[3])*r+s[4])*r + s[5]
	return math.Float32frombits(math.Float32bits(shifted) << 23), r + r*r*series
}
