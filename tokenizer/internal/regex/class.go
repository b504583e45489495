package regex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Members are what stands between the brackets of a class for regexp/syntax, such as `a-z\p{N}`.
const (
	everything = `\x{0}-\x{10FFFF}`
	nothing    = `\P{Any}`
	whiteSpace = `\t-\r\x{85}\p{Z}`
)

var (
	// A sharedEscape means the same to both engines. To Oniguruma, \x80 and above are bytes.
	sharedEscape  = regexp.MustCompile(`^\\([pP]\{\^?\w+\}|x\{[[:xdigit:]]+\}|x[0-7][[:xdigit:]]|[tnrfva]|[[:punct:] ])`)
	unicodeEscape = regexp.MustCompile(`^\\u[[:xdigit:]]{4}`)
	anyEscape     = regexp.MustCompile(`^(?s)\\.?`)
)

// character translates something that matches exactly one character.
func (t *translator) character() (string, error) {
	if t.skip(".") {
		return ".", nil
	}
	if operator.MatchString(t.rest) || strings.HasPrefix(t.rest, "(") {
		return "", fmt.Errorf("it looks at %#.1q, which is not one character", t.rest)
	}
	members, err := t.member()
	return "[" + members + "]", err
}

// member translates a character, an escape or a class, and returns its members.
func (t *translator) member() (string, error) {
	switch {
	case t.rest == "":
		return "", errors.New("it ends too soon")
	case t.skip("["):
		return t.class()
	case t.skip(`\s`):
		return whiteSpace, nil
	case t.skip(`\S`):
		return complement(whiteSpace)
	case t.skip(`\d`):
		return `\p{Nd}`, nil
	case t.skip(`\D`):
		return `\P{Nd}`, nil
	}
	if escape := t.take(sharedEscape); escape != "" {
		return escape, nil
	}
	if escape := t.take(unicodeEscape); escape != "" {
		return `\x{` + escape[len(`\u`):] + `}`, nil
	}
	if escape := t.take(anyEscape); escape != "" {
		return "", fmt.Errorf("it has %#q", escape)
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return fmt.Sprintf(`\x{%X}`, r), nil
}

// class translates what follows an opening bracket. A class is the intersection of the unions between its &&.
func (t *translator) class() (string, error) {
	if strings.HasPrefix(t.rest, ":") {
		return "", errors.New("it has `[:`")
	}
	isNegated := t.skip("^")
	var outside string // the members that some union lacks
	for {
		union, err := t.union()
		if err != nil {
			return "", err
		}
		lacking, err := complement(union)
		if err != nil {
			return "", err
		}
		outside += lacking
		if t.skip("]") {
			break
		}
		t.skip("&&")
	}
	if isNegated {
		return outside, nil
	}
	return complement(outside)
}

// union translates members and ranges up to the next ] or &&.
func (t *translator) union() (string, error) {
	var union strings.Builder
	endsAt := func(text string) bool { return strings.HasPrefix(text, "]") || strings.HasPrefix(text, "&&") }
	for !endsAt(t.rest) {
		members, err := t.member()
		if err != nil {
			return "", err
		}
		union.WriteString(members)
		if !strings.HasPrefix(t.rest, "-") || endsAt(t.rest[1:]) {
			continue
		}
		t.skip("-")
		last, err := t.member()
		if err != nil {
			return "", err
		}
		if !oneCharacter.MatchString(members) || !oneCharacter.MatchString(last) {
			return "", errors.New("a range has a class at one end")
		}
		union.WriteString("-" + last)
	}
	if union.Len() == 0 {
		return "", errors.New("a class is empty")
	}
	return union.String(), nil
}

// oneCharacter matches the members that can be the end of a range.
var oneCharacter = regexp.MustCompile(`^\\(x\{\w+\}|x\w\w|.)$`)

// complement returns all characters but some, as ranges.
func complement(members string) (string, error) {
	tree, err := parse("[^" + members + "]")
	if err != nil {
		return "", err
	}
	// The parser makes a class into something simpler where it can.
	ranges := tree.Rune
	switch tree.Op {
	case syntax.OpAnyChar:
		return everything, nil
	case syntax.OpAnyCharNotNL:
		ranges = []rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune}
	case syntax.OpLiteral:
		ranges = []rune{tree.Rune[0], tree.Rune[0]}
		if tree.Flags&syntax.FoldCase != 0 {
			other := unicode.SimpleFold(tree.Rune[0])
			ranges = append(ranges, other, other)
		}
	}
	if len(ranges) == 0 {
		return nothing, nil
	}
	var text []byte
	for i := 0; i < len(ranges); i += 2 {
		text = fmt.Appendf(text, `\x{%X}-\x{%X}`, ranges[i], ranges[i+1])
	}
	return string(text), nil
}
