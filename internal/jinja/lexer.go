package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endOfSource tokenKind = iota
	dataToken             // text outside any tag
	nameToken
	stringToken // its text has the escapes undone
	integerToken
	floatToken
	symbolToken // an operator, a bracket, or what opens or closes a tag
)

type token struct {
	kind tokenKind
	text string
	line int
}

// A lexer cuts a source into tokens, and removes the white space that its tags ask it to.
type lexer struct {
	source string
	offset int
	line   int
	tokens []token
}

func lex(source string) (tokens []token, err error) {
	l := &lexer{source: source, line: 1}
	defer catch(&err, func() int { return l.line })
	for {
		start := indexOfTag(l.rest())
		if start < 0 {
			l.emit(dataToken, l.rest(), len(l.rest()))
			l.emit(endOfSource, "", 0)
			return l.tokens, nil
		}
		l.lexData(start)
		l.lexTag()
	}
}

func (l *lexer) rest() string {
	return l.source[l.offset:]
}

func (l *lexer) skip(length int) {
	l.line += strings.Count(l.rest()[:length], "\n")
	l.offset += length
}

func (l *lexer) skipSpace() {
	l.skip(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace)))
}

// emit adds a token that took up length bytes of the source.
func (l *lexer) emit(kind tokenKind, text string, length int) {
	if len(l.tokens) >= maxTokens {
		fail("the source is longer than the limit of %d words and symbols", maxTokens)
	}
	if kind != dataToken || text != "" {
		l.tokens = append(l.tokens, token{kind: kind, text: text, line: l.line})
	}
	l.skip(length)
}

func indexOfTag(text string) int {
	for i := range len(text) - 1 {
		if text[i] == '{' && strings.IndexByte("{%#", text[i+1]) >= 0 {
			return i
		}
	}
	return -1
}

// tagOpening returns the two characters with which tag starts, and the + or - after them if there is one.
func tagOpening(tag string) string {
	if len(tag) > 2 && (tag[2] == '-' || tag[2] == '+') {
		return tag[:3]
	}
	return tag[:2]
}

// lexData takes the length bytes before a tag.
func (l *lexer) lexData(length int) {
	data := l.rest()[:length]
	opening := tagOpening(l.rest()[length:])
	switch {
	case strings.HasSuffix(opening, "-"):
		data = strings.TrimRightFunc(data, isSpace)
	case opening == "{%" || opening == "{#":
		// This is lstrip_blocks, which removes the indentation of a tag that is first on its line.
		lineStart := strings.LastIndexByte(data, '\n') + 1
		startsLine := lineStart > 0 || l.offset == 0 || l.source[l.offset-1] == '\n'
		if startsLine && strings.TrimFunc(data[lineStart:], isSpace) == "" {
			data = data[:lineStart]
		}
	}
	l.emit(dataToken, data, length)
}

func (l *lexer) lexTag() {
	opening := tagOpening(l.rest())
	switch {
	case opening[1] == '#':
		l.skip(len(opening))
		l.skipComment()
	case opening[1] == '{':
		l.emit(symbolToken, "{{", len(opening))
		l.lexCode("}}")
	case lengthOfBareTag(l.rest(), "raw") > 0:
		l.lexRaw()
	default:
		l.emit(symbolToken, "{%", len(opening))
		l.lexCode("%}")
	}
}

// closeTag skips what closes a tag, and the white space that goes with it. It reports whether that came next.
func (l *lexer) closeTag(closing string) bool {
	isStatement := closing != "}}"
	switch {
	case strings.HasPrefix(l.rest(), "-"+closing):
		l.skip(3)
		l.skipSpace()
	case isStatement && strings.HasPrefix(l.rest(), "+"+closing):
		l.skip(3)
	case isStatement && strings.HasPrefix(l.rest(), closing+"\n"): // trim_blocks
		l.skip(3)
	case strings.HasPrefix(l.rest(), closing):
		l.skip(2)
	default:
		return false
	}
	return true
}

func (l *lexer) skipComment() {
	for !l.closeTag("#}") {
		if l.rest() == "" {
			fail("a comment is not closed")
		}
		l.skip(1)
	}
}

// lengthOfBareTag returns where the closing starts, if text starts with a tag that holds only word. Else it is 0.
func lengthOfBareTag(text, word string) int {
	if !strings.HasPrefix(text, "{%") {
		return 0
	}
	inside := text[len(tagOpening(text)):]
	rest, found := strings.CutPrefix(strings.TrimLeftFunc(inside, isSpace), word)
	rest = strings.TrimLeftFunc(rest, isSpace)
	closes := strings.HasPrefix(rest, "%}") || strings.HasPrefix(rest, "-%}") || strings.HasPrefix(rest, "+%}")
	if !found || !closes {
		return 0
	}
	return len(text) - len(rest)
}

func (l *lexer) lexRaw() {
	l.skip(lengthOfBareTag(l.rest(), "raw"))
	if strings.HasPrefix(l.rest(), "%}") {
		l.skip(2) // trim_blocks does not apply to this tag.
	} else {
		l.closeTag("%}")
	}
	for end := range len(l.rest()) {
		if length := lengthOfBareTag(l.rest()[end:], "endraw"); length > 0 {
			l.lexData(end)
			l.skip(length)
			l.closeTag("%}")
			return
		}
	}
	fail("a raw tag has no endraw")
}

// lexCode takes the inside of a tag. Within brackets nothing closes the tag, so that {{ {1: {}} }} can be read.
func (l *lexer) lexCode(closing string) {
	brackets := 0
	for {
		l.skipSpace()
		line := l.line
		if brackets == 0 && l.closeTag(closing) {
			l.tokens = append(l.tokens, token{kind: symbolToken, text: closing, line: line})
			return
		}
		c, _ := utf8.DecodeRuneInString(l.rest())
		switch {
		case l.rest() == "":
			fail("a tag is not closed with %s", closing)
		case c == '"' || c == '\'':
			l.lexString()
		case '0' <= c && c <= '9':
			l.lexNumber()
		case c == '_' || unicode.IsLetter(c):
			l.lexName()
		case strings.ContainsRune("([{", c):
			brackets++
			checkNesting(brackets)
			l.lexSymbol()
		case strings.ContainsRune(")]}", c):
			brackets--
			l.lexSymbol()
		default:
			l.lexSymbol()
		}
	}
}
