package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// This file changes the case of texts. Python follows Unicode's full rules, by which ß becomes SS.

// caseOperations counts for each byte of a text that is not all ASCII, where those rules are slow.
const caseOperations = 16

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf })
}

func upper(text string) string {
	if isASCII(text) {
		return strings.ToUpper(text)
	}
	return cases.Upper(language.Und).String(text)
}

func lower(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return cases.Lower(language.Und).String(text)
}

func capitalize(text string) string {
	first := firstCharacter(text)
	rest := strings.TrimPrefix(lower(text), lower(first)) // The lower case of a Σ depends on what precedes it.
	if isASCII(first) {
		return upper(first) + rest
	}
	return cases.Title(language.Und).String(first) + rest
}

// title is Python's str.title, for which a word is a run of characters that have a case.
func title(text string) string {
	return mapWords(text, isCased, capitalize)
}

// jinjaTitle is Jinja's filter title, which has its own idea of a word.
func jinjaTitle(text string) string {
	inWord := func(c rune) bool { return !isSpace(c) && !strings.ContainsRune("-({[<", c) }
	return mapWords(text, inWord, func(word string) string {
		first := firstCharacter(word)
		return upper(first) + lower(word[len(first):])
	})
}

func mapWords(text string, inWord func(rune) bool, change func(string) string) string {
	var changed strings.Builder
	for text != "" {
		start := strings.IndexFunc(text, inWord)
		if start < 0 {
			start = len(text)
		}
		rest := strings.TrimLeftFunc(text[start:], inWord)
		changed.WriteString(text[:start])
		changed.WriteString(change(text[start : len(text)-len(rest)]))
		text = rest
	}
	return changed.String()
}

func (r *renderer) changeCase(text Text, change func(string) string) Text {
	r.spend(4 + len(text.text))
	if isASCII(text.text) {
		r.reserve(int64(len(text.text)), 1)
		return Text{text: change(text.text), spans: text.spans}
	}
	r.spend(caseOperations * len(text.text))
	r.reserve(int64(len(text.text)), 3) // No character grows more than that.
	return text.derived(change(text.text))
}

func caseMethod(change func(string) string) builtin {
	return simple(func(r *renderer, subject Value) Value { return r.changeCase(textOf(subject), change) })
}

func isUpper(c rune) bool {
	return unicode.IsUpper(c) || unicode.Is(unicode.Other_Uppercase, c)
}

func isLower(c rune) bool {
	return unicode.IsLower(c) || unicode.Is(unicode.Other_Lowercase, c)
}

func isCased(c rune) bool {
	return isLower(c) || isUpper(c) || unicode.IsTitle(c)
}

// hasOnlyCase reports whether text has characters with a case, and all of them have this one.
func (r *renderer) hasOnlyCase(text Text, hasCase func(rune) bool) bool {
	r.spend(2 * len(text.text))
	hasOtherCase := func(c rune) bool { return isCased(c) && !hasCase(c) }
	return strings.ContainsFunc(text.text, hasCase) && !strings.ContainsFunc(text.text, hasOtherCase)
}
