package jinja

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// A jsonWriter is Python's json.dumps.
type jsonWriter struct {
	r          *renderer
	b          *builder
	onlyASCII  bool
	sortsKeys  bool
	hasLines   bool // each item is on a line of its own
	indent     Text
	afterItem  Text
	afterKey   Text
	openLevels int
}

// toJSON is transformers' tojson, which unlike Jinja's neither sorts keys nor escapes for HTML.
func toJSON(r *renderer, value Value, args arguments) Value {
	a := args.bind("ensure_ascii?", "indent?", "separators?", "sort_keys?")
	indent, separators := a[1], a[2]
	w := &jsonWriter{
		r:         r,
		b:         r.newBuilder(),
		onlyASCII: isTrue(a[0]),
		sortsKeys: isTrue(a[3]),
		afterItem: own(", "),
		afterKey:  own(": "),
	}
	if isGiven(indent) {
		w.hasLines = true
		w.indent = r.indentation(indent)
		w.afterItem = own(",")
	}
	if isGiven(separators) {
		pair := r.collect(separators)
		if len(pair) != 2 {
			fail("tojson needs two separators")
		}
		w.afterItem, w.afterKey = textOf(pair[0]), textOf(pair[1])
	}
	w.write(value)
	return w.b.result()
}

// indentation returns a text as it is, and for a number that many spaces.
func (r *renderer) indentation(width Value) Text {
	if text, ok := asText(width); ok {
		return text
	}
	return r.repeatText(own(" "), sizeOf(width))
}

var jsonNames = map[string]string{"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

func (w *jsonWriter) write(value Value) {
	w.r.descend()
	defer w.r.ascend()
	switch v := value.(type) {
	case Text, markup:
		w.writeString(textOf(v))
	case List, tuple:
		items, _ := itemsOf(v)
		w.writeItems("[", items, w.write, "]")
	case *Dict:
		pairs := w.r.pairs(v)
		if w.sortsKeys {
			pairs = w.r.sorted(pairs, func(pair Value) Value { return itemAt(pair, 0) }, ascending)
		}
		w.writeItems("{", pairs, w.writePair, "}")
	default:
		w.b.writeOwn(w.scalar(value))
	}
}

func (w *jsonWriter) scalar(value Value) string {
	switch v := value.(type) {
	case noneType:
		return "null"
	case bool:
		return choose(v, "true", "false")
	}
	if !isNumber(value) {
		failOn(value, "be written as JSON")
	}
	digits := w.r.numberText(value)
	if name, found := jsonNames[digits]; found {
		return name
	}
	return digits
}

func (w *jsonWriter) writeItems(opening string, items []Value, writeItem func(Value), closing string) {
	w.b.writeOwn(opening)
	w.openLevels++
	for i, item := range items {
		if i > 0 {
			w.b.write(w.afterItem)
		}
		w.startLine()
		writeItem(item)
	}
	w.openLevels--
	if len(items) > 0 {
		w.startLine()
	}
	w.b.writeOwn(closing)
}

func (w *jsonWriter) startLine() {
	if !w.hasLines {
		return
	}
	w.b.writeOwn("\n")
	for range w.openLevels {
		w.b.write(w.indent)
	}
}

func (w *jsonWriter) writePair(pair Value) {
	key, ok := asText(itemAt(pair, 0))
	if !ok {
		key = own(w.scalar(itemAt(pair, 0)))
	}
	w.writeString(key)
	w.b.write(w.afterKey)
	w.write(itemAt(pair, 1))
}

var jsonEscapes = [...]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func (w *jsonWriter) writeString(text Text) {
	w.b.writeOwn(`"`)
	w.b.writeEscaped(text, func(c rune) string {
		if int(c) < len(jsonEscapes) && jsonEscapes[c] != "" {
			return jsonEscapes[c]
		}
		if c >= ' ' && (c <= '~' || !w.onlyASCII) {
			return ""
		}
		var escaped strings.Builder
		for _, unit := range utf16.AppendRune(nil, c) {
			w.r.spend(12)
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		return escaped.String()
	})
	w.b.writeOwn(`"`)
}
