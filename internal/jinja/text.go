package jinja

import (
	"iter"
	"sort"
	"strings"
	"unicode"
)

// Own is the source of the template's own text. Callers choose other numbers for other sources.
const Own = 0

// A Text is Python's str. It remembers which of its bytes are not the template's own.
type Text struct {
	text  string
	spans []Span
}

// A Span says that the bytes from Start up to End came from Source.
type Span struct {
	_                  struct{}
	Start, End, Source int
}

// NewText returns a text that is all from one source.
func NewText(text string, source int) Text {
	if source == Own || text == "" {
		return own(text)
	}
	return Text{text: text, spans: []Span{{End: len(text), Source: source}}}
}

func own(text string) Text {
	return Text{text: text}
}

// String returns the text's bytes.
func (t Text) String() string {
	return t.text
}

// Spans returns the parts that are not the template's own, in order. The caller must not change them.
func (t Text) Spans() []Span {
	return t.spans
}

// cut returns the bytes from start up to end.
func (r *renderer) cut(t Text, start, end int) Text {
	if start == 0 && end == len(t.text) {
		return t
	}
	if start == end {
		return Text{}
	}
	first := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].End > start })
	last := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].Start >= end })
	r.reserve(int64(last-first), spanBytes)
	spans := make([]Span, last-first)
	for i, span := range t.spans[first:last] {
		spans[i] = Span{Start: max(span.Start, start) - start, End: min(span.End, end) - start, Source: span.Source}
	}
	return Text{text: t.text[start:end], spans: spans}
}

// pieces yields the text in parts that each have one source.
func (t Text) pieces() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		done := 0
		for _, span := range t.spans {
			if !yield(t.text[done:span.Start], Own) || !yield(t.text[span.Start:span.End], span.Source) {
				return
			}
			done = span.End
		}
		yield(t.text[done:], Own)
	}
}

// derived returns a text that was computed from all of t. It is the template's own only if all of t was.
func (t Text) derived(text string) Text {
	if len(t.spans) == 0 {
		return own(text)
	}
	return NewText(text, t.spans[0].Source)
}

// isSpace is Python's str.isspace, which counts four more control characters than Go does.
func isSpace(c rune) bool {
	return unicode.IsSpace(c) || '\x1c' <= c && c <= '\x1f'
}

// A builder joins texts, within a budget.
type builder struct {
	budget *budget
	text   strings.Builder
	spans  []Span
	shared int // how many of the spans a result holds, which must not change
}

func (r *renderer) newBuilder() *builder {
	r.spend(2)
	return &builder{budget: &r.budget}
}

// grow makes room for more bytes. A strings.Builder that lacks it adds them to twice its capacity.
func (b *builder) grow(bytes int64) {
	if bytes > int64(b.text.Cap()-b.text.Len()) {
		b.budget.reserve(int64(b.text.Cap())+bytes, 1)
		b.text.Grow(int(bytes))
	}
}

func (b *builder) write(t Text) {
	for _, span := range t.spans {
		b.mark(b.text.Len()+span.Start, b.text.Len()+span.End, span.Source)
	}
	b.writeOwn(t.text)
}

func (b *builder) writeOwn(text string) {
	b.grow(int64(len(text)))
	b.budget.spendScan(len(text))
	b.text.WriteString(text)
}

// writeEscaped writes t, with each character replaced for which escape returns a replacement.
func (b *builder) writeEscaped(t Text, escape func(rune) string) {
	for piece, source := range t.pieces() {
		b.budget.spendRewrite(len(piece))
		start := b.text.Len()
		done := 0
		for offset, c := range piece {
			if replacement := escape(c); replacement != "" {
				b.writeOwn(piece[done:offset])
				b.writeOwn(replacement)
				done = offset + len(firstCharacter(piece[offset:]))
			}
		}
		b.writeOwn(piece[done:])
		if source != Own {
			b.mark(start, b.text.Len(), source)
		}
	}
}

func (b *builder) mark(start, end, source int) {
	b.budget.spend(1)
	last := len(b.spans) - 1
	if last >= b.shared && b.spans[last].End == start && b.spans[last].Source == source {
		b.spans[last].End = end
		return
	}
	b.budget.reserve(1, spanBytes)
	b.spans = append(b.spans, Span{Start: start, End: end, Source: source})
}

func (b *builder) result() Text {
	b.shared = len(b.spans)
	return Text{text: b.text.String(), spans: b.spans}
}

// join is Python's separator.join(parts).
func (r *renderer) join(separator Text, parts ...Text) Text {
	if len(parts) == 1 {
		return parts[0]
	}
	return r.joined(separator, parts).result()
}

func (r *renderer) joined(separator Text, parts []Text) *builder {
	length := int64(len(separator.text)) * int64(len(parts)-1)
	for _, part := range parts {
		length += int64(len(part.text))
	}
	b := r.newBuilder()
	b.grow(length)
	for i, part := range parts {
		if i > 0 && separator.text != "" {
			b.write(separator)
		}
		b.write(part)
	}
	return b
}

func (r *renderer) concat(parts ...Text) Text {
	return r.join(Text{}, parts...)
}
