package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// str is Python's str.
func (r *renderer) str(value Value) Text {
	if text, ok := asText(value); ok || isUndefined(value) {
		return text
	}
	return r.repr(value)
}

// repr is Python's repr. It refuses the values that Python would print with their address.
func (r *renderer) repr(value Value) Text {
	b := r.newBuilder()
	r.writeRepr(b, value)
	return b.result()
}

func (r *renderer) writeRepr(b *builder, value Value) {
	r.descend()
	defer r.ascend()
	switch v := value.(type) {
	case noneType:
		b.writeOwn("None")
	case undefined:
		b.writeOwn("Undefined")
	case bool:
		b.writeOwn(choose(v, "True", "False"))
	case int64, float64, hugeInteger:
		b.writeOwn(r.numberText(v))
	case Text:
		writeQuoted(b, v)
	case List:
		r.writeReprs(b, "[", v, "]")
	case tuple:
		r.writeReprs(b, "(", v, choose(len(v) == 1, ",)", ")"))
	case view:
		r.writeReprs(b, v.typeName+"([", v.items, "])")
	case *Dict:
		b.writeOwn("{")
		for i, key := range v.keys {
			b.writeOwn(choose(i > 0, ", ", ""))
			r.writeRepr(b, key)
			b.writeOwn(": ")
			r.writeRepr(b, v.values[i])
		}
		b.writeOwn("}")
	default:
		unsupported("printing a value of type %s", typeName(value))
	}
}

func choose(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}

func (r *renderer) writeReprs(b *builder, opening string, items []Value, closing string) {
	b.writeOwn(opening)
	for i, item := range items {
		b.writeOwn(choose(i > 0, ", ", ""))
		r.writeRepr(b, item)
	}
	b.writeOwn(closing)
}

// numberText returns the digits of an int or a float.
func (r *renderer) numberText(number Value) string {
	r.spend(2)
	switch n := number.(type) {
	case int64:
		return strconv.FormatInt(n, 10)
	case hugeInteger:
		return string(n)
	}
	r.spend(8)
	switch x := number.(float64); {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 0):
		return choose(x > 0, "inf", "-inf")
	case x != 0 && (math.Abs(x) < 1e-4 || math.Abs(x) >= 1e16):
		return strconv.FormatFloat(x, 'e', -1, 64)
	default:
		return strconv.FormatFloat(x, 'f', -1, 64) + choose(x == math.Trunc(x), ".0", "")
	}
}

func writeQuoted(b *builder, text Text) {
	quote := choose(strings.Contains(text.text, "'") && !strings.Contains(text.text, `"`), `"`, "'")
	b.writeOwn(quote)
	b.writeEscaped(text, func(c rune) string {
		switch {
		case c == '\\' || c == rune(quote[0]):
			return `\` + string(c)
		case c == '\n':
			return `\n`
		case c == '\r':
			return `\r`
		case c == '\t':
			return `\t`
		case c >= utf8.RuneSelf:
			b.budget.spend(1)
		}
		if unicode.IsPrint(c) {
			return ""
		}
		b.budget.spend(4)
		return hexEscape(c)
	})
	b.writeOwn(quote)
}

func hexEscape(c rune) string {
	switch {
	case c <= 0xff:
		return fmt.Sprintf(`\x%02x`, c)
	case c <= 0xffff:
		return fmt.Sprintf(`\u%04x`, c)
	}
	return fmt.Sprintf(`\U%08x`, c)
}

var htmlEscapes = [...]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\'': "&#39;", '"': "&#34;"}

// escapeHTML is markupsafe's escape.
func (r *renderer) escapeHTML(value Value) markup {
	if m, ok := value.(markup); ok {
		return m
	}
	b := r.newBuilder()
	b.writeEscaped(r.str(value), func(c rune) string {
		if int(c) < len(htmlEscapes) {
			return htmlEscapes[c]
		}
		return ""
	})
	return markup{b.result()}
}
