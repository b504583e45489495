package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// textMethods are the methods of Python's str.
var textMethods = map[string]builtin{
	"strip":        stripper(strings.TrimLeftFunc, strings.TrimRightFunc),
	"lstrip":       stripper(strings.TrimLeftFunc, trimNothing),
	"rstrip":       stripper(trimNothing, strings.TrimRightFunc),
	"startswith":   edgeTest(strings.HasPrefix),
	"endswith":     edgeTest(strings.HasSuffix),
	"removeprefix": removePrefix,
	"removesuffix": removeSuffix,
	"find":         finder(strings.Index),
	"rfind":        finder(strings.LastIndex),
	"index":        mustFind(finder(strings.Index)),
	"rindex":       mustFind(finder(strings.LastIndex)),
	"count":        countMethod,
	"split":        splitMethod,
	"rsplit":       rsplitMethod,
	"splitlines":   splitLinesMethod,
	"partition":    partition,
	"rpartition":   rpartition,
	"replace":      replaceMethod,
	"join":         joinMethod,
	"format":       formatMethod,
	"ljust":        padder(func(_, _ int) int { return 0 }),
	"rjust":        padder(func(padding, _ int) int { return padding }),
	"center":       padder(paddingBeforeCentre),
	"zfill":        zeroFill,
	"upper":        caseMethod(upper),
	"lower":        caseMethod(lower),
	"capitalize":   caseMethod(capitalize),
	"title":        caseMethod(title),
	"isupper":      simple(func(r *renderer, t Value) Value { return r.hasOnlyCase(textOf(t), isUpper) }),
	"islower":      simple(func(r *renderer, t Value) Value { return r.hasOnlyCase(textOf(t), isLower) }),
	"isspace":      classTest(isSpace),
	"isalpha":      classTest(unicode.IsLetter),
	"isdecimal":    classTest(unicode.IsDigit),
	"isdigit":      classTest(isDigit),
	"isalnum":      classTest(func(c rune) bool { return c != '_' && isWordCharacter(c) }),
}

func init() {
	const others = `casefold encode expandtabs format_map isascii isidentifier isnumeric isprintable istitle
		maketrans swapcase translate`
	for name := range strings.FieldsSeq(others) {
		textMethods[name] = notImplemented
	}
}

type trimmer func(text string, trims func(rune) bool) string

func trimNothing(text string, _ func(rune) bool) string {
	return text
}

// stripper returns a method that trims the start of a text, and then its end.
func stripper(trimStart, trimEnd trimmer) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		chars := args.bind("chars?")[0]
		strips := func(c rune) bool {
			if !isGiven(chars) {
				r.spend(1)
				return isSpace(c)
			}
			r.spendRewrite(len(textOf(chars).text))
			return strings.ContainsRune(textOf(chars).text, c)
		}
		text := textOf(subject)
		rest := trimStart(text.text, strips)
		start := len(text.text) - len(rest)
		end := start + len(trimEnd(rest, strips))
		return r.cut(text, start, end)
	}
}

// window returns text[start:end] and where it starts. It is not ok if it starts beyond its end.
func (r *renderer) window(text Text, start, end Value) (part string, first int, ok bool) {
	if !isGiven(start) && !isGiven(end) {
		return text.text, 0, true
	}
	length := r.length(text)
	indices := sliceIndices(length, start, end, None)
	first = int(indices.start)
	startsInside := !isGiven(start) || sizeOf(start) <= length
	stop := sliceIndices(length, None, end, None).length
	return r.sliceText(text, indices).text, first, startsInside && first <= stop
}

func edgeTest(hasEdge func(text, edge string) bool) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		a := args.bind("edge", "start?", "end?")
		text, _, ok := r.window(textOf(subject), a[1], a[2])
		edges, isTuple := a[0].(tuple)
		if !isTuple {
			edges = tuple{a[0]}
		}
		for _, edge := range edges {
			r.spendScan(len(textOf(edge).text))
			if ok && hasEdge(text, textOf(edge).text) {
				return true
			}
		}
		return false
	}
}

func removePrefix(r *renderer, subject Value, args arguments) Value {
	text, prefix := textOf(subject), textOf(args.bind("prefix")[0])
	r.spendScan(len(prefix.text))
	if !strings.HasPrefix(text.text, prefix.text) {
		return text
	}
	return r.cut(text, len(prefix.text), len(text.text))
}

func removeSuffix(r *renderer, subject Value, args arguments) Value {
	text, suffix := textOf(subject), textOf(args.bind("suffix")[0])
	r.spendScan(len(suffix.text))
	return r.cut(text, 0, len(strings.TrimSuffix(text.text, suffix.text)))
}

func finder(index func(text, part string) int) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		a := args.bind("sub", "start?", "end?")
		text, first, ok := r.window(textOf(subject), a[1], a[2])
		r.spendSearch(text, textOf(a[0]).text)
		offset := index(text, textOf(a[0]).text)
		if !ok || offset < 0 {
			return int64(-1)
		}
		return int64(first + r.length(own(text[:offset])))
	}
}

func mustFind(find builtin) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		index := find(r, subject, args)
		if index == int64(-1) {
			fail("%s did not find the substring", args.callee)
		}
		return index
	}
}

func countMethod(r *renderer, subject Value, args arguments) Value {
	text, part := textOf(subject).text, textOf(args.bind("sub")[0]).text
	r.spendSearch(text, part)
	r.spendRewrite(len(text)) // Each match starts a new search.
	return int64(strings.Count(text, part))
}

func joinMethod(r *renderer, separator Value, args arguments) Value {
	return r.joinValues(textOf(separator), r.collect(args.bind("iterable")[0]))
}

// joinValues joins values that must all be texts.
func (r *renderer) joinValues(separator Text, values []Value) Text {
	r.reserve(int64(len(values)), 3*slotBytes)
	parts := make([]Text, len(values))
	for i, value := range values {
		parts[i] = textOf(value)
	}
	return r.join(separator, parts...)
}

// padder returns a method that pads a text to a width. before says how much of the padding comes first.
func padder(before func(padding, width int) int) builtin {
	return func(r *renderer, subject Value, args arguments) Value {
		a := args.bind("width", "fillchar?")
		width, fill := sizeOf(a[0]), textOf(orElse(a[1], own(" ")))
		if r.length(fill) != 1 {
			fail("%s needs one character to fill with", args.callee)
		}
		padding := max(0, width-r.length(subject))
		first := before(padding, width)
		return r.concat(r.repeatText(fill, first), textOf(subject), r.repeatText(fill, padding-first))
	}
}

// paddingBeforeCentre puts an odd character of padding first only if the width is odd too, as Python does.
func paddingBeforeCentre(padding, width int) int {
	if width%2 == 1 {
		return (padding + 1) / 2
	}
	return padding / 2
}

func zeroFill(r *renderer, subject Value, args arguments) Value {
	text := textOf(subject)
	zeros := r.repeatText(own("0"), sizeOf(args.bind("width")[0])-r.length(text))
	signLength := 0
	if strings.HasPrefix(text.text, "-") || strings.HasPrefix(text.text, "+") {
		signLength = 1
	}
	return r.concat(r.cut(text, 0, signLength), zeros, r.cut(text, signLength, len(text.text)))
}

// classTest returns a method that reports whether a text has characters, and all are of a class.
func classTest(inClass func(rune) bool) builtin {
	return simple(func(r *renderer, subject Value) Value {
		text := textOf(subject).text
		r.spendRewrite(len(text))
		return text != "" && strings.TrimLeftFunc(text, inClass) == ""
	})
}

func isDigit(c rune) bool {
	if c >= utf8.RuneSelf && unicode.Is(unicode.No, c) {
		unsupported("isdigit of %q", c) // Python takes ² and not ½, and Go's tables do not tell them apart.
	}
	return unicode.IsDigit(c)
}
