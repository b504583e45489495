package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// This file has the methods that cut a text into parts.

// appendPart adds the bytes of text from start up to end to parts.
func (r *renderer) appendPart(parts List, text Text, start, end int) List {
	r.spend(3)
	r.reserve(1, valueBytes)
	return append(parts, r.cut(text, start, end))
}

// splitAt cuts at a separator, at most limit times unless that is negative.
func (r *renderer) splitAt(text Text, separator string, limit int) List {
	r.checkSeparator(text, separator)
	var parts List
	start := 0
	for len(parts) != limit {
		distance := strings.Index(text.text[start:], separator)
		if distance < 0 {
			break
		}
		parts = r.appendPart(parts, text, start, start+distance)
		start += distance + len(separator)
	}
	return r.appendPart(parts, text, start, len(text.text))
}

// rsplitAt is splitAt from the end.
func (r *renderer) rsplitAt(text Text, separator string, limit int) List {
	r.checkSeparator(text, separator)
	var parts List
	end := len(text.text)
	for len(parts) != limit {
		offset := strings.LastIndex(text.text[:end], separator)
		if offset < 0 {
			break
		}
		parts = r.appendPart(parts, text, offset+len(separator), end)
		end = offset
	}
	parts = r.appendPart(parts, text, 0, end)
	slices.Reverse(parts)
	return parts
}

func (r *renderer) checkSeparator(text Text, separator string) {
	if separator == "" {
		fail("the separator is empty")
	}
	r.spendSearch(text.text, separator)
}

// splitAtSpace cuts at each run of white space, and gives no empty parts.
func (r *renderer) splitAtSpace(text Text, limit int) List {
	r.spendRewrite(len(text.text))
	var parts List
	for rest := strings.TrimLeftFunc(text.text, isSpace); rest != ""; {
		length := strings.IndexFunc(rest, isSpace)
		if length < 0 || len(parts) == limit {
			length = len(rest)
		}
		start := len(text.text) - len(rest)
		parts = r.appendPart(parts, text, start, start+length)
		rest = strings.TrimLeftFunc(rest[length:], isSpace)
	}
	return parts
}

func splitMethod(r *renderer, subject Value, args arguments) Value {
	a := args.bind("sep?", "maxsplit?")
	limit := sizeOf(orElse(a[1], int64(-1)))
	if isGiven(a[0]) {
		return r.splitAt(textOf(subject), textOf(a[0]).text, limit)
	}
	return r.splitAtSpace(textOf(subject), limit)
}

func rsplitMethod(r *renderer, subject Value, args arguments) Value {
	a := args.bind("sep?", "maxsplit?")
	limit := sizeOf(orElse(a[1], int64(-1)))
	if isGiven(a[0]) {
		return r.rsplitAt(textOf(subject), textOf(a[0]).text, limit)
	}
	parts := r.reversed(r.splitAtSpace(r.backwards(textOf(subject)), limit))
	for i, part := range parts {
		parts[i] = r.backwards(textOf(part))
	}
	return parts
}

func (r *renderer) backwards(text Text) Text {
	return r.joinValues(Text{}, r.reversed(text))
}

func partition(r *renderer, subject Value, args arguments) Value {
	separator := textOf(args.bind("sep")[0])
	parts := r.splitAt(textOf(subject), separator.text, 1)
	if len(parts) == 1 {
		return tuple{subject, Text{}, Text{}}
	}
	return tuple{parts[0], separator, parts[1]}
}

func rpartition(r *renderer, subject Value, args arguments) Value {
	separator := textOf(args.bind("sep")[0])
	parts := r.rsplitAt(textOf(subject), separator.text, 1)
	if len(parts) == 1 {
		return tuple{Text{}, Text{}, subject}
	}
	return tuple{parts[0], separator, parts[1]}
}

func isLineBreak(c rune) bool {
	return '\n' <= c && c <= '\r' || '\x1c' <= c && c <= '\x1e' || c == '\u0085' || c == '\u2028' || c == '\u2029'
}

func splitLinesMethod(r *renderer, subject Value, args arguments) Value {
	keepsEnds := isTrue(args.bind("keepends?")[0])
	text := textOf(subject)
	r.spendRewrite(len(text.text))
	var lines List
	for start := 0; start < len(text.text); {
		end, next := endOfLine(text.text, start)
		if keepsEnds {
			end = next
		}
		lines = r.appendPart(lines, text, start, end)
		start = next
	}
	return lines
}

// endOfLine returns where the line at start ends, and where the next one starts.
func endOfLine(text string, start int) (end, next int) {
	length := strings.IndexFunc(text[start:], isLineBreak)
	if length < 0 {
		return len(text), len(text)
	}
	end = start + length
	if strings.HasPrefix(text[end:], "\r\n") {
		return end, end + 2
	}
	_, size := utf8.DecodeRuneInString(text[end:])
	return end, end + size
}

func replaceMethod(r *renderer, subject Value, args arguments) Value {
	a := args.bind("old", "new", "count?")
	return r.replace(textOf(subject), textOf(a[0]), textOf(a[1]), a[2])
}

func (r *renderer) replace(text, old, replacement Text, count Value) Text {
	if old.text == "" {
		unsupported("replacing an empty string")
	}
	limit := -1
	if isGiven(count) {
		limit = sizeOf(count)
	}
	return r.joinValues(replacement, r.splitAt(text, old.text, limit))
}
