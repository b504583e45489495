package grammar

import (
	"math"
	"math/big"
	"strings"
)

// maxDigits is the most digits on each side of a number's point, unless its bounds need more. Every 64-bit integer
// fits, and a model cannot go on with digits for ever.
const maxDigits = 20

const digits = "0123456789"

var (
	anyInteger = Sequence(
		Literal("", "-"),
		Either(Literal("0"), Sequence(Run(digits[1:], 1, 1), Run(digits, 0, maxDigits-1))),
	)
	anyNumber = Sequence(
		anyInteger,
		Optional(Literal("."), Run(digits, 1, maxDigits)),
		Optional(Run("eE", 1, 1), Run("+-", 0, 1), Run(digits, 1, 2)), // No such number overflows a float64.
	)
)

// A bound limits numbers on one side.
type bound struct {
	value       *big.Rat
	isUpper     bool
	isExclusive bool
}

// inward is the sign of a move from the bound to the numbers that it admits.
func (b bound) inward() int {
	if b.isUpper {
		return -1
	}
	return 1
}

func (b bound) admits(x *big.Rat) bool {
	side := x.Cmp(b.value)
	return side == b.inward() || side == 0 && !b.isExclusive
}

// nearest returns the admitted number that is nearest to the bound, in units of which scale make 1.
func (b bound) nearest(scale *big.Int) *big.Int {
	isFractional := scale.BitLen() > 1
	if b.isExclusive && isFractional {
		// Most programs read numbers as float64, and must not find that one has been rounded onto the bound.
		rounded, _ := b.value.Float64()
		inner := math.Nextafter(rounded, math.MaxFloat64*float64(b.inward()))
		b.value = new(big.Rat).SetFloat64(inner)
	}
	units := new(big.Int).Mul(b.value.Num(), scale)
	units.Div(units, b.value.Denom()) // This rounds down.
	if !b.admits(new(big.Rat).SetFrac(units, scale)) {
		units.Add(units, big.NewInt(int64(b.inward())))
	}
	return units
}

// An interval is the numbers from low to high. Both count units of the last of some decimal places.
type interval struct {
	low, high *big.Int
	places    int
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// intervalWithin returns the numbers that all bounds admit.
func intervalWithin(bounds []bound, isInteger bool) interval {
	var v interval
	wholeDigits := maxDigits
	for _, b := range bounds {
		if !isInteger {
			places, _ := b.value.FloatPrec()
			v.places = max(v.places, places+maxDigits)
		}
		leadsAwayFromZero := b.value.Sign() == b.inward()
		if leadsAwayFromZero {
			wholeDigits = max(wholeDigits, len(b.value.FloatString(0))+1)
		}
	}
	v.high = new(big.Int).Sub(powerOfTen(wholeDigits+v.places), big.NewInt(1))
	v.low = new(big.Int).Neg(v.high)

	scale := powerOfTen(v.places)
	for _, b := range bounds {
		nearest := b.nearest(scale)
		if b.isUpper && nearest.Cmp(v.high) < 0 {
			v.high = nearest
		}
		if !b.isUpper && nearest.Cmp(v.low) > 0 {
			v.low = nearest
		}
	}
	return v
}

func (v interval) isEmpty() bool { return v.low.Cmp(v.high) > 0 }

// grammar matches the interval's numbers, written without an exponent.
func (v interval) grammar() *Grammar {
	var options []*Grammar
	if v.high.Sign() >= 0 {
		options = append(options, v.magnitudes(0))
	}
	if v.low.Sign() < 0 {
		mirrored := interval{low: new(big.Int).Neg(v.high), high: new(big.Int).Neg(v.low), places: v.places}
		options = append(options, Sequence(Literal("-"), mirrored.magnitudes(1)))
	}
	return Either(options...)
}

// magnitudes matches those of the interval's numbers that have at least so many units, with an option for each width.
func (v interval) magnitudes(least int64) *Grammar {
	withOneWholeDigit := func(units *big.Int) string {
		text := units.String()
		return strings.Repeat("0", max(0, v.places+1-len(text))) + text
	}
	low := withOneWholeDigit(big.NewInt(least))
	if v.low.Sign() > 0 {
		low = withOneWholeDigit(v.low)
	}
	high := withOneWholeDigit(v.high)

	var options []*Grammar
	for width := len(low); width < len(high); width++ {
		options = append(options, scan(newDecimal(low, strings.Repeat("9", width), v.places)))
		low = "1" + strings.Repeat("0", width)
	}
	return Either(append(options, scan(newDecimal(low, high, v.places)))...)
}

// A decimal scans a number between two others of one width. It may leave out zeros at the end of its fraction.
type decimal struct {
	low, high   string // the digits, without the point
	wholeDigits int32
	lowDigits   int32 // how many digits low has before only zeros follow
}

func newDecimal(low, high string, places int) *decimal {
	return &decimal{
		low:         low,
		high:        high,
		wholeDigits: int32(len(low) - places),
		lowDigits:   int32(len(strings.TrimRight(low, "0"))),
	}
}

// A decimal's phase is a set of these.
const (
	aboveLow phase = 1 << iota
	belowHigh
	afterPoint
)

func (d *decimal) step(at progress, b byte) (progress, outcome) {
	if at.count == d.wholeDigits && at.phase&afterPoint == 0 {
		at.phase |= afterPoint
		return at, outcomeOf(b == '.', false)
	}
	low, high := d.low[at.count], d.high[at.count]
	isTooLow := b < low && at.phase&aboveLow == 0
	isTooHigh := b > high && at.phase&belowHigh == 0
	if b < '0' || b > '9' || isTooLow || isTooHigh {
		return at, refused
	}
	if b > low {
		at.phase |= aboveLow
	}
	if b < high {
		at.phase |= belowHigh
	}
	at.count++
	reachesLow := at.phase&aboveLow != 0 || at.count >= d.lowDigits
	return at, outcomeOf(int(at.count) < len(d.low), at.count >= d.wholeDigits && reachesLow)
}
