package jinja

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// numeral returns a text as Python's int and float read it: trimmed, and without underscores between digits.
// It returns "", which is no number, if an underscore stands anywhere else.
func (r *renderer) numeral(text string) string {
	r.spend(4 + len(text))
	isOtherDigit := func(c rune) bool { return c > '9' && unicode.IsDigit(c) }
	if strings.ContainsFunc(text, isOtherDigit) {
		unsupported("a number with digits other than 0 to 9")
	}
	text = strings.TrimFunc(text, unicode.IsSpace)
	for i := range len(text) {
		isBetweenDigits := i > 0 && startsWithDigit(text[i-1:]) && startsWithDigit(text[i+1:])
		if text[i] == '_' && !isBetweenDigits {
			return ""
		}
	}
	return strings.ReplaceAll(text, "_", "")
}

func (r *renderer) parseFloat(text string) (x float64, ok bool) {
	r.spend(floatConversion)
	text = r.numeral(text)
	x, err := strconv.ParseFloat(text, 64)
	isHexadecimal := strings.ContainsAny(text, "xX") // Go reads those, and Python does not.
	return x, !isHexadecimal && !errors.Is(err, strconv.ErrSyntax)
}

// toFloat is Python's float. It is not ok where Jinja's filters take their default.
func (r *renderer) toFloat(value Value) (x float64, ok bool) {
	checkDefined(value)
	if text, ok := asText(value); ok {
		return r.parseFloat(text.text)
	}
	return asFloat(value)
}

func floatFilter(r *renderer, subject Value, args arguments) Value {
	fallback := orElse(args.bind("default?")[0], 0.0)
	if x, ok := r.toFloat(subject); ok {
		return x
	}
	return fallback
}

func intFilter(r *renderer, subject Value, args arguments) Value {
	fallback := orElse(args.bind("default?")[0], int64(0))
	if n, ok := asInteger(subject); ok {
		return n
	}
	if text, ok := asText(subject); ok {
		n, err := strconv.ParseInt(r.numeral(text.text), 10, 64)
		if err == nil {
			return n
		}
		if errors.Is(err, strconv.ErrRange) {
			failOverflow()
		}
	}
	if x, ok := r.toFloat(subject); ok && !math.IsNaN(x) && !math.IsInf(x, 0) {
		return truncate(x)
	}
	return fallback
}

// truncate is Python's int of a float.
func truncate(x float64) int64 {
	if math.IsNaN(x) || math.Abs(x) >= 1<<63 {
		failOverflow()
	}
	return int64(x)
}

func absFilter(_ *renderer, subject Value) Value {
	if n, ok := asInteger(subject); ok {
		return max(n, negate(n))
	}
	return math.Abs(floatOf(subject))
}

func roundFilter(r *renderer, subject Value, args arguments) Value {
	a := args.bind("precision?", "method?")
	digits := sizeOf(orElse(a[0], int64(0)))
	if digits < 0 || digits > 15 {
		unsupported("rounding to %d digits", digits)
	}
	r.spend(floatConversion)
	scale := math.Pow10(digits)
	switch method := textOf(orElse(a[1], own("common"))).text; method {
	case "ceil":
		return float64(truncate(math.Ceil(floatOf(subject)*scale))) / scale
	case "floor":
		return float64(truncate(math.Floor(floatOf(subject)*scale))) / scale
	case "common":
	default:
		fail("round has no method %.40q", method)
	}
	if n, ok := asInteger(subject); ok {
		return n
	}
	// Python too rounds the exact value in decimal, and reads that back.
	rounded, _ := r.parseFloat(strconv.FormatFloat(floatOf(subject), 'f', digits, 64))
	return rounded
}
