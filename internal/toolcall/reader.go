package toolcall

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

const whiteSpace = " \t\r\n"

// A reader moves through a text of which more may yet come. Where it fails, it stays at the first byte that is wrong,
// or before the markup that is not there, so that a search can go on from that place and read nothing twice.
type reader struct {
	text []byte
	at   int

	// isStarved records that the reader has run into the end, so that more text could change what it has found.
	isStarved bool
}

func (r *reader) rest() []byte { return r.text[r.at:] }

// until reads up to the first byte for which stops is true.
func (r *reader) until(stops func(byte) bool) []byte {
	start := r.at
	for r.at < len(r.text) && !stops(r.text[r.at]) {
		r.at++
	}
	r.isStarved = r.isStarved || r.at == len(r.text)
	return r.text[start:r.at]
}

func isSpace(b byte) bool { return strings.IndexByte(whiteSpace, b) >= 0 }

func (r *reader) skipSpace() {
	r.until(func(b byte) bool { return !isSpace(b) })
}

// skipByte reads b if it comes next.
func (r *reader) skipByte(b byte) bool {
	if r.at == len(r.text) {
		r.isStarved = true
		return false
	}
	if r.text[r.at] != b {
		return false
	}
	r.at++
	return true
}

// skip reads markup if it comes next. Models are careless with white space, so none counts before or within it.
func (r *reader) skip(markup string) bool {
	start := r.at
	for i := range len(markup) {
		if isSpace(markup[i]) {
			continue
		}
		r.skipSpace()
		if !r.skipByte(markup[i]) {
			r.at = start
			return false
		}
	}
	return true
}

// sees is skip without moving.
func (r *reader) sees(markup string) bool {
	start := r.at
	found := r.skip(markup)
	r.at = start
	return found
}

// skipPast reads up to the end of the next tag, or else to the end of the text.
func (r *reader) skipPast(tag string) bool {
	i := bytes.Index(r.rest(), []byte(tag))
	if i < 0 {
		r.at = len(r.text)
		r.isStarved = true
		return false
	}
	r.at += i + len(tag)
	return true
}

// value reads a JSON value.
func (r *reader) value() (value json.RawMessage, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(r.rest()))
	err := decoder.Decode(&value)
	if wrong, isWrong := errors.AsType[*json.SyntaxError](err); isWrong {
		r.at += max(0, int(wrong.Offset)-1)
		return nil, false
	}
	if err != nil {
		r.at = len(r.text)
	} else {
		r.at += int(decoder.InputOffset())
	}
	r.isStarved = r.isStarved || r.at == len(r.text)
	return value, err == nil
}

// object reads a JSON object.
func (r *reader) object() (json.RawMessage, bool) {
	if !r.sees("{") {
		return nil, false
	}
	return r.value()
}

func isNameByte(b byte) bool {
	isLetter := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
	return isLetter || isDigit(b) || b == '_' || b == '-' || b == '.'
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// function reads the name of one of the functions, or returns nil.
func (r *reader) function(functions map[string]*function) *function {
	r.skipSpace()
	return functions[string(r.until(func(b byte) bool { return !isNameByte(b) }))]
}
