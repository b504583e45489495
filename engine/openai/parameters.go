package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// mostValues is the most numbers, strings, lists and objects in a body.
const mostValues = 500_000

// parameters are the members of a request's body that have not been read yet. Reading records the first error,
// so a caller reads straight down and then calls finish. A null counts as missing.
type parameters struct {
	values map[string]json.RawMessage
	err    error
}

func parseParameters(body []byte) (*parameters, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF")) // Some editors start a file with this.
	p := &parameters{}
	err := untrusted.DecodeJSON(body, mostValues, &p.values)
	_, isOtherValue := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, untrusted.ErrLimit):
		return nil, tooLarge("%v", err)
	case isOtherValue:
		return nil, refusal(http.StatusBadRequest, "invalid_json", "the body must be a JSON object")
	case err != nil:
		return nil, refusal(http.StatusBadRequest, "invalid_json", "the body is not JSON: %v", err)
	case !json.Valid(body):
		return nil, refusal(http.StatusBadRequest, "invalid_json", "the body has NaN or Infinity, which JSON lacks")
	case !utf8.Valid(body):
		return nil, refusal(http.StatusBadRequest, "invalid_json", "the body is not valid UTF-8")
	}
	maps.DeleteFunc(p.values, func(_ string, value json.RawMessage) bool { return isMissing(value) })
	return p, nil
}

func isMissing(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

func (p *parameters) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// take decodes a parameter, and reports whether it is there and has the right type.
func (p *parameters) take(name string, into any) bool {
	value, isGiven := p.values[name]
	if !isGiven {
		return false
	}
	delete(p.values, name)
	err := decode(name, value, into)
	p.fail(err)
	return err == nil
}

// takeWithin is take for a number that must lie in a range.
func takeWithin[N int | float64](p *parameters, name string, into *N, least, greatest N) bool {
	if !p.take(name, into) {
		return false
	}
	if *into < least || *into > greatest {
		p.fail(invalid(name, "it is %v, want %v to %v", *into, least, greatest))
		return false
	}
	return true
}

// takeOnly accepts a parameter only with a value at which it changes nothing.
func (p *parameters) takeOnly(name string, neutral any) {
	var value any
	if p.take(name, &value) && !reflect.DeepEqual(value, neutral) {
		text, _ := json.Marshal(neutral) // It is a plain value.
		p.fail(unsupported(name, "only %s is supported", text))
	}
}

// skip accepts parameters that cannot change the answer.
func (p *parameters) skip(names ...string) {
	for _, name := range names {
		delete(p.values, name)
	}
}

// finish returns the first error, or refuses a parameter that nothing has read.
func (p *parameters) finish() error {
	if p.err == nil && len(p.values) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(p.values)))
		return unsupported(name, "this parameter is not supported")
	}
	return p.err
}

// decode is [json.Unmarshal] with an error that speaks of JSON's types, and not of Go's.
func decode(parameter string, value json.RawMessage, into any) error {
	err := json.Unmarshal(value, into)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isMismatch && mismatch.Field != "":
		return invalid(parameter, "%s has a JSON %s, want %s", mismatch.Field, mismatch.Value, describe(mismatch.Type))
	case isMismatch:
		return invalid(parameter, "it has a JSON %s, want %s", mismatch.Value, describe(mismatch.Type))
	case err != nil:
		return invalid(parameter, "%w", err)
	}
	return nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "an integer"
	case reflect.Float64:
		return "a number"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	}
	return "an object"
}

// oneOrMore is a list that may be written as its only item.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]T)(list))
	}
	*list = make([]T, 1)
	return json.Unmarshal(data, &(*list)[0])
}
