package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// This file has Python's two ways to put values into a text: the operator % and the method format.

// A layout says how one value is written. Both ways describe it, each in its own syntax.
type layout struct {
	fill      Text
	align     string // <, >, ^, or = for padding between a sign and the digits
	plus      string // what stands before a number that is not negative
	width     int
	precision int    // negative if there is none
	verb      string // s for a text, or one of d x o f e g for a number
}

// fieldOperations counts for matching one field with a regular expression, which sees at most maxNameBytes.
const fieldOperations = 100

var (
	percentField = regexp.MustCompile(`^%(\(\w*\))?([-+ 0]*)(\d{0,9})(\.\d{0,3})?([srdixofeg%])`)
	braceField   = regexp.MustCompile(`^\{(\w*)(![rs])?` + // the value's name, and its conversion
		`(?::(?:([^{}])?([<>^]))?([-+ ])?(0)?(\d{0,9})(\.\d{1,3})?([sdxofeg])?)?\}`) // what braceLayout reads
)

// fillFields copies a text. At each of the marks it calls writeField, which returns how many bytes it took.
func (r *renderer) fillFields(text Text, marks string, writeField func(b *builder, rest Text) int) Text {
	r.spendRewrite(len(text.text))
	b := r.newBuilder()
	for done := 0; ; {
		distance := strings.IndexAny(text.text[done:], marks)
		if distance < 0 {
			b.write(r.cut(text, done, len(text.text)))
			return b.result()
		}
		start := done + distance
		b.write(r.cut(text, done, start))
		done = start + writeField(b, r.cut(text, start, min(start+maxNameBytes, len(text.text))))
	}
}

func (r *renderer) matchField(field *regexp.Regexp, rest Text) []string {
	match := field.FindStringSubmatch(rest.text)
	if match == nil {
		unsupported("the format %.20q", rest.text)
	}
	r.spend(fieldOperations + 4*len(match[0]))
	return match
}

// formatPercent is Python's text % operand.
func (r *renderer) formatPercent(text Text, operand Value) Text {
	args := arguments{positional: []Value{operand}}
	if items, ok := operand.(tuple); ok {
		args.positional = items
	}
	result := r.fillFields(text, "%", func(b *builder, rest Text) int {
		match := r.matchField(percentField, rest)
		key, flags, verb := match[1], match[2], match[5]
		if verb == "%" {
			b.write(r.cut(rest, 0, 1))
			return len(match[0])
		}
		value := args.shift()
		if key != "" {
			value = dictOf(operand).get(strings.Trim(key, "()"))
		}
		if value == nil {
			fail("there is no value for the format %s", match[0])
		}
		l := newLayout(match[3], match[4], verb)
		l.applyFlags(flags)
		r.writeField(b, r.convertForPercent(value, &l), l)
		return len(match[0])
	})
	// Python takes these operands for mappings, which a format need not use.
	mayBeUnused := is[*Dict](operand) || is[List](operand) || isUndefined(operand)
	if len(args.positional) > 0 && !mayBeUnused {
		fail("a format has fewer fields than values")
	}
	return result
}

func newLayout(width, precision, verb string) layout {
	l := layout{fill: own(" "), align: ">", precision: -1, verb: verb}
	l.width, _ = strconv.Atoi(width) // No digits mean zero.
	if precision != "" {
		l.precision, _ = strconv.Atoi(precision[1:])
	}
	return l
}

func (l *layout) applyFlags(flags string) {
	if strings.Contains(flags, "+") {
		l.plus = "+"
	} else if strings.Contains(flags, " ") {
		l.plus = " "
	}
	if strings.Contains(flags, "-") {
		l.align = "<"
	} else if strings.Contains(flags, "0") && l.verb != "s" && l.verb != "r" {
		l.fill, l.align = own("0"), "="
	}
}

func (r *renderer) convertForPercent(value Value, l *layout) Value {
	switch l.verb {
	case "s":
		return r.str(value)
	case "r":
		l.verb = "s"
		return r.repr(value)
	case "d", "i":
		l.verb = "d"
		if x, ok := value.(float64); ok {
			return truncate(x)
		}
	}
	return value
}

// formatMethod is Python's str.format.
func formatMethod(r *renderer, subject Value, args arguments) Value {
	named := r.withKeywords(r.newDict(), args.keywords)
	next := 0
	return r.fillFields(textOf(subject), "{}", func(b *builder, rest Text) int {
		if strings.HasPrefix(rest.text, "{{") || strings.HasPrefix(rest.text, "}}") {
			b.write(r.cut(rest, 0, 1))
			return 2
		}
		match := r.matchField(braceField, rest)
		name, conversion := match[1], match[2]
		if name == "" {
			name = strconv.Itoa(next)
			next++
		}
		value := named.get(name)
		if index, err := strconv.Atoi(name); err == nil && index < len(args.positional) {
			value = args.positional[index]
		}
		hasLayout := strings.Join(match[3:], "") != ""
		switch {
		case value == nil:
			fail("there is no value for the format %s", match[0])
		case conversion == "!r":
			value = r.repr(value)
		case conversion == "!s" || !hasLayout:
			value = r.str(value)
		}
		r.writeField(b, value, braceLayout(rest, match[3:], value))
		return len(match[0])
	})
}

// braceLayout reads the parts of a field that follow its colon.
func braceLayout(field Text, parts []string, value Value) layout {
	fill, align, sign, zero := parts[0], parts[1], parts[2], parts[3]
	l := newLayout(parts[4], parts[5], parts[6])
	l.plus = strings.TrimPrefix(sign, "-")
	if zero != "" {
		l.fill, l.align = own("0"), "="
	}
	if fill != "" {
		l.fill = field.derived(fill)
	}
	if align != "" {
		l.align = align
	} else if !isNumber(value) {
		l.align = "<"
	}
	switch {
	case l.verb != "":
	case is[float64](value):
		unsupported("formatting a float with no f, e or g")
	default:
		l.verb = choose(isNumber(value), "d", "s")
	}
	return l
}

func (r *renderer) writeField(b *builder, value Value, l layout) {
	sign, text := r.fieldContent(value, l)
	padding := max(0, l.width-len(sign)-r.length(text))
	fill := func(count int) { b.write(r.repeatText(l.fill, count)) }
	var before int
	switch l.align {
	case "=":
		b.writeOwn(sign)
		fill(padding)
		b.write(text)
		return
	case ">":
		before = padding
	case "^":
		before = padding / 2
	}
	fill(before)
	b.writeOwn(sign)
	b.write(text)
	fill(padding - before)
}

// fieldContent returns what a field has apart from its padding.
func (r *renderer) fieldContent(value Value, l layout) (sign string, text Text) {
	if l.verb != "s" {
		digits, isNegative := strings.CutPrefix(r.formatNumber(value, l), "-")
		return choose(isNegative, "-", l.plus), own(digits)
	}
	if l.precision >= 0 {
		value = r.slice(textOf(value), None, int64(l.precision), None)
	}
	return "", textOf(value)
}

var integerBases = map[string]int{"d": 10, "x": 16, "o": 8}

func (r *renderer) formatNumber(value Value, l layout) string {
	if base, found := integerBases[l.verb]; found {
		if l.precision >= 0 {
			unsupported("formatting an integer with a precision")
		}
		return strconv.FormatInt(integerOf(value), base)
	}
	x := floatOf(value)
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return r.numberText(x)
	}
	if l.precision < 0 {
		l.precision = 6
	}
	r.spend(floatConversion)
	return strconv.FormatFloat(x, l.verb[0], l.precision, 64)
}
