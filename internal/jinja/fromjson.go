package jinja

import (
	"bytes"
	"encoding/json"
	"strings"
)

// FromJSON is Python's json.loads: objects keep their order, and 1.0 stays a float.
// Every string in the result, also a key, is from the given source.
func FromJSON(data []byte, source int) (Value, error) {
	// This checks the syntax, and bounds the nesting, before any value is built.
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return jsonReader{decoder: decoder, source: source}.read(), nil
}

// A jsonReader reads JSON that is known to be valid.
type jsonReader struct {
	decoder *json.Decoder
	source  int
}

func (j jsonReader) token() json.Token {
	token, _ := j.decoder.Token()
	return token
}

func (j jsonReader) read() Value {
	switch token := j.token().(type) {
	case bool:
		return token
	case string:
		return NewText(token, j.source)
	case json.Number:
		return jsonNumber(token)
	case json.Delim:
		if token == '[' {
			return j.readList()
		}
		return j.readDict()
	}
	return None
}

func (j jsonReader) readList() List {
	var list List
	for j.decoder.More() {
		list = append(list, j.read())
	}
	j.token()
	return list
}

func (j jsonReader) readDict() *Dict {
	dict := &Dict{}
	for j.decoder.More() {
		key := j.read().(Text)
		dict.Set(key, j.read())
	}
	j.token()
	return dict
}

func jsonNumber(number json.Number) Value {
	if strings.ContainsAny(string(number), ".eE") {
		x, _ := number.Float64() // A number that is too large becomes infinite, as in Python.
		return x
	}
	if n, err := number.Int64(); err == nil {
		return n
	}
	return hugeInteger(number)
}
