package jinja

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file has the lexer's rules for the words inside a tag: symbols, names, numbers and strings.

// symbols has each symbol before those that it starts with.
var symbols = strings.Fields("// ** == != >= <= + - / * % ~ [ ] ( ) { } > < = . : | ,")

func (l *lexer) lexSymbol() {
	for _, symbol := range symbols {
		if strings.HasPrefix(l.rest(), symbol) {
			l.emit(symbolToken, symbol, len(symbol))
			return
		}
	}
	fail("unexpected character %q", firstCharacter(l.rest()))
}

func firstCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return text[:size]
}

func isWordCharacter(c rune) bool {
	return c == '_' || unicode.IsLetter(c) || unicode.IsNumber(c)
}

func (l *lexer) lexName() {
	length := len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isWordCharacter))
	if length > maxNameBytes {
		fail("a name is longer than the limit of %d bytes", maxNameBytes)
	}
	l.emit(nameToken, l.rest()[:length], length)
}

const decimalDigits = "0123456789"

// afterDigits returns what follows the digits, and the underscores among them, with which text starts.
func afterDigits(text string) string {
	return strings.TrimLeft(text, decimalDigits+"_")
}

func startsWithDigit(text string) bool {
	return text != "" && '0' <= text[0] && text[0] <= '9'
}

func (l *lexer) lexNumber() {
	kind := integerToken
	rest := afterDigits(l.rest())
	isIndex := l.source[l.offset-1] == '.' // as in rows.0.1
	hasBase := len(l.rest()) > 1 && l.rest()[0] == '0' && strings.IndexByte("xXoObB", l.rest()[1]) >= 0
	if hasBase {
		rest = strings.TrimLeftFunc(l.rest(), isWordCharacter)
	} else if !isIndex {
		afterFloat := afterExponent(afterFraction(rest))
		if len(afterFloat) < len(rest) {
			kind = floatToken
			rest = afterFloat
		}
	}
	length := len(l.rest()) - len(rest)
	l.emit(kind, l.rest()[:length], length)
}

func afterFraction(text string) string {
	if digits, found := strings.CutPrefix(text, "."); found && startsWithDigit(digits) {
		return afterDigits(digits)
	}
	return text
}

func afterExponent(text string) string {
	for _, mark := range []string{"e", "E", "e+", "E+", "e-", "E-"} {
		if digits, found := strings.CutPrefix(text, mark); found && startsWithDigit(digits) {
			return afterDigits(digits)
		}
	}
	return text
}

func (l *lexer) lexString() {
	var text strings.Builder
	quote := l.rest()[0]
	rest := l.rest()[1:]
	for rest != "" && rest[0] != quote {
		if rest[0] == '\\' && len(rest) > 1 {
			meaning, length := readEscape(rest[1:])
			text.WriteString(meaning)
			rest = rest[1+length:]
		} else {
			text.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	if rest == "" {
		fail("a string is not closed")
	}
	l.emit(stringToken, text.String(), len(l.rest())-len(rest)+1)
}

var (
	simpleEscapes = map[rune]string{
		'\n': "", '\\': `\`, '\'': "'", '"': `"`,
		'a': "\a", 'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v",
	}
	hexEscapeDigits = map[rune]int{'x': 2, 'u': 4, 'U': 8}
)

// readEscape reads what follows a backslash. It returns what that stands for, and how many bytes it took.
func readEscape(text string) (meaning string, length int) {
	c, size := utf8.DecodeRuneInString(text)
	if meaning, found := simpleEscapes[c]; found {
		return meaning, 1
	}
	switch {
	case hexEscapeDigits[c] > 0:
		length = min(1+hexEscapeDigits[c], len(text))
		code, err := strconv.ParseUint(text[1:length], 16, 32)
		if err != nil || !utf8.ValidRune(rune(code)) {
			unsupported(`the escape \%s`, text[:length])
		}
		return string(rune(code)), length
	case '0' <= c && c <= '7':
		digits := text[:min(3, len(text))]
		length = len(digits) - len(strings.TrimLeft(digits, "01234567"))
		code, _ := strconv.ParseUint(digits[:length], 8, 32) // It has only octal digits.
		return string(rune(code)), length
	case c == 'N':
		unsupported(`the escape \N`)
	case c >= utf8.RuneSelf:
		// Jinja escapes such a character before it reads the escapes, and the two backslashes then become one.
		return hexEscape(c), size
	}
	return `\` + string(c), 1
}
