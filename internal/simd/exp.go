package simd

import "math"

// An expTable holds the constants of exp(x) = 2ⁿ·(1 + r + r²·series(r)), where
// r = x - n·ln 2.
type expTable struct {
	floor              float32 // gives n = -127, whose exponent field makes 2ⁿ zero
	log2e              float32
	shifter, unshifter float32 // adding the first leaves n + 127 in the low bits
	ln2High, ln2Low    float32 // negated; n times the first is exact
	series             [6]float32
}

var expConstants = expTable{
	floor: -88, log2e: math.Log2E,
	shifter: 0x1.8p23 + 127, unshifter: -(0x1.8p23 + 127),
	ln2High: -0x1.62ep-1, ln2Low: 0x1.62ep-1 - math.Ln2,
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
