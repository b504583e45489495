package openai

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// usualOrder is the order in which people write these keywords, and so in which models have seen them.
var usualOrder = []any{"type", "description", "properties", "required"}

// canonical returns a schema with its keys in an order that depends only on what it says. Some clients keep keys in
// hash tables, and since tools open the prompt, each new order would miss all of the cache.
//
// The schema must be valid JSON. The result is nil for one that is missing.
func canonical(schema json.RawMessage) json.RawMessage {
	if isMissing(schema) {
		return nil
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber() // Numbers stay as they are written.
	_ = decoder.Decode(&value)
	return appendCanonical(nil, value, usualOrder)
}

// appendCanonical appends a value as JSON. If it is an object, the keys in first come first, and the rest are sorted.
func appendCanonical(text []byte, value any, first []any) []byte {
	switch value := value.(type) {
	case map[string]any:
		text = append(text, '{')
		for i, key := range orderKeys(value, first) {
			if i > 0 {
				text = append(text, ',')
			}
			text = appendCanonical(text, key, nil)
			text = append(text, ':')
			order := usualOrder
			if key == "properties" {
				// A list keeps its order in any client, so this one keeps the order that the author gave the arguments.
				order, _ = value["required"].([]any)
			}
			text = appendCanonical(text, value[key], order)
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for i, item := range value {
			if i > 0 {
				text = append(text, ',')
			}
			text = appendCanonical(text, item, usualOrder)
		}
		return append(text, ']')
	}
	scalar, _ := json.Marshal(value) // It came from JSON.
	return append(text, scalar...)
}

func orderKeys(object map[string]any, first []any) []string {
	var keys []string
	rest := maps.Clone(object)
	for _, item := range first {
		key, isString := item.(string)
		if _, isPresent := rest[key]; isString && isPresent {
			keys = append(keys, key)
			delete(rest, key)
		}
	}
	return append(keys, slices.Sorted(maps.Keys(rest))...)
}
