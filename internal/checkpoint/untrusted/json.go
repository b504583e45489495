// Package untrusted makes a stranger's text safe to decode, and safe to quote in an error.
package untrusted

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// maxDepth is how deeply lists and objects may be nested. Real files stay under 10.
const maxDepth = 100

// ErrLimit is wrapped by the error for a text that is past a limit. It reads as a part of that error.
var ErrLimit = errors.New("past the limit")

// DecodeJSON is [json.Unmarshal] with limits on the nesting and on the number of values, which it
// checks before it allocates anything. A syntax error has its line.
//
// Python writes Infinity and NaN, which JSON lacks. Each is decoded as the object that transformers
// now saves in its place, such as {"__float__": "NaN"}.
func DecodeJSON(text []byte, maxValues int, into any) error {
	floats, err := survey(text, maxValues)
	if err != nil {
		return err
	}
	text = quoteFloats(text, floats)
	err = json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%w, on line %d", err, lineAt(text, int(syntax.Offset)-1))
	}
	return err
}

// maxPythonFloats bounds the text that quoting them adds. A real config has one at most.
const maxPythonFloats = 10_000

// survey checks the limits, and returns the offsets of Python's own floats. It leaves the syntax to
// the decoder.
func survey(text []byte, maxValues int) (floats []int, err error) {
	var depth, values int
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = endOfString(text, i)
			continue
		case '[', '{':
			depth++
			values++
		case ']', '}':
			depth--
		case ',':
			values++
		case '-', 'I', 'N':
			if length := len(pythonFloatAt(text, i)); length > 0 {
				floats = append(floats, i)
				i += length - 1
			}
		default:
			continue
		}

		switch {
		case depth > maxDepth:
			line := lineAt(text, i)
			return nil, fmt.Errorf("the JSON is nested %w of %d levels, on line %d", ErrLimit, maxDepth, line)
		case values > maxValues:
			return nil, fmt.Errorf("the JSON is %w of %d values", ErrLimit, maxValues)
		case len(floats) > maxPythonFloats:
			return nil, fmt.Errorf("the JSON is %w of %d numbers that are not finite", ErrLimit, maxPythonFloats)
		case depth < 0:
			return floats, nil // The decoder stops here too.
		}
	}
	return floats, nil
}

// endOfString returns the offset of the quote that closes the one at start, or the end of the text.
func endOfString(text []byte, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

// pythonFloatAt returns the Infinity or NaN that starts at an offset, or "" if none does.
func pythonFloatAt(text []byte, offset int) string {
	for _, word := range [...]string{"-Infinity", "Infinity", "NaN"} {
		if text[offset] == word[0] && bytes.HasPrefix(text[offset:], []byte(word)) {
			return word
		}
	}
	return ""
}

// quoteFloats rewrites the floats at some offsets as objects.
func quoteFloats(text []byte, offsets []int) []byte {
	if len(offsets) == 0 {
		return text
	}
	const object = `{"__float__": %q}`
	quoted := make([]byte, 0, len(text)+len(offsets)*len(object))
	var done int
	for _, offset := range offsets {
		word := pythonFloatAt(text, offset)
		quoted = append(quoted, text[done:offset]...)
		quoted = fmt.Appendf(quoted, object, word)
		done = offset + len(word)
	}
	return append(quoted, text[done:]...)
}

// lineAt returns the line of the byte at an offset, counted from 1.
func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n"))
}
