package grammar

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// owedBytes are the bytes that an unfinished character of UTF-8 still needs.
type owedBytes struct {
	count     uint8
	low, high byte // the range of the next one
}

// The bytes that continue a character lie in this range.
const (
	lowContinuation  = 0x80
	highContinuation = 0xBF
)

// follow reads a byte of UTF-8, by table 3-7 of the Unicode Standard. That rules out overlong forms and surrogates.
func (o owedBytes) follow(b byte) (next owedBytes, isValid bool) {
	next = owedBytes{low: lowContinuation, high: highContinuation}
	switch {
	case o.count > 0:
		next.count = o.count - 1
		return next, o.low <= b && b <= o.high
	case b < utf8.RuneSelf:
		return next, true
	case b < 0xC2 || b > 0xF4:
		return next, false
	case b < 0xE0:
		next.count = 1
	case b < 0xF0:
		next.count = 2
	default:
		next.count = 3
	}
	switch b {
	case 0xE0:
		next.low = 0xA0
	case 0xED:
		next.high = 0x9F
	case 0xF0:
		next.low = 0x90
	case 0xF4:
		next.high = 0x8F
	}
	return next, true
}

// These are the phases of a JSON string. A surrogate must be one of a pair, or the string would not be Unicode text.
const (
	beforeQuote phase = iota
	inText
	afterBackslash
	needsHex4 // after \u
	needsHex3
	needsHex2
	needsHex1
	afterD // which may start a surrogate
	highNeedsHex2
	highNeedsHex1
	lowNeedsBackslash
	lowNeedsU
	lowNeedsD
	lowNeedsHex3
)

const hexDigits = "0123456789abcdefABCDEF"

// A transition leads to a phase on any of some bytes.
type transition struct {
	on string
	to phase
}

// escapePhases has the transitions within an escape that starts with \u. The first that fits is taken.
var escapePhases = [...][]transition{
	needsHex4:         {{on: "dD", to: afterD}, {on: hexDigits, to: needsHex3}},
	needsHex3:         {{on: hexDigits, to: needsHex2}},
	needsHex2:         {{on: hexDigits, to: needsHex1}},
	needsHex1:         {{on: hexDigits, to: inText}},
	afterD:            {{on: "01234567", to: needsHex2}, {on: "89abAB", to: highNeedsHex2}},
	highNeedsHex2:     {{on: hexDigits, to: highNeedsHex1}},
	highNeedsHex1:     {{on: hexDigits, to: lowNeedsBackslash}},
	lowNeedsBackslash: {{on: `\`, to: lowNeedsU}},
	lowNeedsU:         {{on: "u", to: lowNeedsD}},
	lowNeedsD:         {{on: "dD", to: lowNeedsHex3}},
	lowNeedsHex3:      {{on: "cdefCDEF", to: needsHex2}},
}

// After a backslash, each of escapeLetters stands for the byte at its index in escapedBytes.
const (
	escapeLetters = `"\bfnrt/`
	escapedBytes  = "\"\\\b\f\n\r\t/"
)

// A quotedText scans a JSON string, with its quotes. Its bounds count characters, however they are written.
type quotedText struct{ least, most int32 }

func (q quotedText) step(at progress, b byte) (progress, outcome) {
	switch at.phase {
	case beforeQuote:
		at.phase = inText
		return at, outcomeOf(b == '"', false)
	case inText:
		return q.stepInText(at, b)
	case afterBackslash:
		if b == 'u' {
			at.phase = needsHex4
			return at, goesOn
		}
		at.phase = inText
		return at, outcomeOf(strings.IndexByte(escapeLetters, b) >= 0, false)
	}
	for _, t := range escapePhases[at.phase] {
		if strings.IndexByte(t.on, b) >= 0 {
			at.phase = t.to
			return at, goesOn
		}
	}
	return at, refused
}

func (q quotedText) stepInText(at progress, b byte) (progress, outcome) {
	if at.owed.count == 0 {
		if b == '"' {
			return at, outcomeOf(false, at.count >= q.least)
		}
		if b < ' ' || at.count == q.most {
			return at, refused
		}
		at.count++
		if b == '\\' {
			at.phase = afterBackslash
		}
	}
	var isValid bool
	at.owed, isValid = at.owed.follow(b)
	return at, outcomeOf(isValid, false)
}

func (q quotedText) room(at progress) (int, bool) {
	return int(q.most - at.count), at.phase == inText && at.owed.count == 0
}

var anyText = quotedText{most: Unlimited}

// An otherKey scans a JSON string that is none of some names.
type otherKey struct{ sorted []string }

func (k *otherKey) step(at progress, b byte) (progress, outcome) {
	next, result := anyText.step(at, b)
	mayBeName := int(at.place.before+at.place.after) < len(k.sorted)
	addsNothing := at.phase == beforeQuote || next.phase == afterBackslash
	switch {
	case result == refused || !mayBeName || addsNothing:
		return next, result
	case result == ends:
		isName := len(k.sorted[at.place.before]) == int(at.place.length)
		return next, outcomeOf(false, !isName)
	case next.phase == needsHex4:
		return next, refused // Such an escape could spell a name in disguise.
	case at.phase == afterBackslash:
		b = escapedBytes[strings.IndexByte(escapeLetters, b)]
	}
	next.place, _ = at.place.follow(k.sorted, b)
	return next, result
}

func (k *otherKey) room(at progress) (int, bool) { return anyText.room(at) }

// A bareText scans a string without quotes or escapes, which must not contain the tag that closes it.
type bareText struct {
	least, most int32
	notFirst    string // the bytes that it must not start with
	closing     delimiter
}

func (t *bareText) step(at progress, b byte) (progress, outcome) {
	if at.count == 0 && strings.IndexByte(t.notFirst, b) >= 0 {
		return at, refused
	}
	if at.owed.count == 0 {
		at.count++
	}
	var isValid bool
	at.owed, isValid = at.owed.follow(b)
	at.place.length = t.closing.follow(at.place.length, b)
	if !isValid || int(at.place.length) == len(t.closing) {
		return at, refused
	}
	isWhole := at.owed.count == 0
	return at, outcomeOf(!isWhole || at.count < t.most, isWhole && at.count >= t.least)
}

// room holds because the closing tag starts with punctuation, so that no plain token goes on from the text into it.
func (t *bareText) room(at progress) (int, bool) {
	return int(t.most - at.count), at.owed.count == 0 && t.closing.outlastsPlainTokens(at.place.length)
}

// firstRareRune starts the planes of Unicode for whose first bytes some vocabularies have no token.
const firstRareRune = 0x40000

// isSpellable reports whether every [Vocabulary] has the tokens to write r as it is.
func isSpellable(r rune) bool {
	isControl := r < ' ' && r != '\n' && r != '\t' || r == 0x7F
	return !isControl && r < firstRareRune
}

// IsSpellable reports whether every [Vocabulary] can write text, so that it may be given to [Literal].
func IsSpellable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !isSpellable(r) })
}

// quote returns text as a JSON string, with the fewest escapes that make it spellable.
func quote(text string) string {
	quoted := []byte{'"'}
	for _, r := range text {
		escape := strings.IndexRune(escapedBytes, r)
		switch {
		case escape >= 0 && r != '/':
			quoted = append(quoted, '\\', escapeLetters[escape])
		case isSpellable(r):
			quoted = utf8.AppendRune(quoted, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				quoted = fmt.Appendf(quoted, `\u%04x`, unit)
			}
		}
	}
	return string(append(quoted, '"'))
}
