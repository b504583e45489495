package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// An object is a JSON object whose keys are taken one by one, so that those which are left can be reported.
// A null counts as missing, since tables are exported with one in each empty cell.
type object map[string]json.RawMessage

func parseObject(data []byte) (object, error) {
	var o object
	err := json.Unmarshal(data, &o)
	if _, isMalformed := errors.AsType[*json.SyntaxError](err); isMalformed {
		return nil, fmt.Errorf("it is not one whole JSON object: %w", err)
	}
	if err != nil || o == nil {
		return nil, errors.New("it is not a JSON object")
	}
	maps.DeleteFunc(o, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return o, nil
}

func (o object) has(key string) bool      { return o[key] != nil }
func (o object) isString(key string) bool { return o.has(key) && o[key][0] == '"' }
func (o object) keys() []string           { return slices.Sorted(maps.Keys(o)) }

// take decodes a key's value and removes the key. If that is missing, it leaves the destination as it is.
func (o object) take(key string, into any, want string) error {
	if !o.has(key) {
		return nil
	}
	if json.Unmarshal(o[key], into) != nil {
		return fmt.Errorf("%q is %.40s, want %s", key, o[key], want)
	}
	delete(o, key)
	return nil
}

// readRecord adds the examples of one line of JSON.
func (r *reader) readRecord(line []byte) error {
	record, err := parseObject(line)
	if err != nil {
		return err
	}
	forms := slices.DeleteFunc([]string{"messages", "completion", "text"}, func(key string) bool { return !record.has(key) })
	switch {
	case len(forms) > 1:
		return fmt.Errorf("it has both %q and %q, want only the one to train on", forms[0], forms[1])
	case record.has("messages"):
		err = r.readChat(record)
	case record.has("text"):
		err = r.readText(record)
	case !record.has("prompt") || !record.has("completion"):
		return fmt.Errorf(`its keys are %.20q, want "messages", or "prompt" and "completion", or "text"`,
			record.keys()[:min(len(record), 8)])
	case record.isString("prompt"):
		err = r.readCompletion(record)
	default:
		err = r.readChatCompletion(record)
	}
	if err != nil {
		return err
	}

	for _, key := range record.keys() {
		isTopic := key == "label" && forms[0] == "text" // Beside a completion, it says whether that is a good one.
		if slices.Contains(meaningfulKeys, key) && !isTopic {
			return fmt.Errorf("the key %q would change what is learned, and cannot be used here; "+
				"move what it says into the example, or remove it", key)
		}
		r.note("the key %.40q is not used", key)
	}
	return nil
}

// meaningfulKeys are those from which other trainers take a part of the example, or what to learn from it.
// Any other key is taken to describe the example, as an id or a source does.
var meaningfulKeys = []string{
	"system", "system_prompt", "instruction", "input", "context", "history", "output", "response", "conversations",
	"tools", "functions", "documents", "chat_template_kwargs", "enable_thinking",
	"image", "images", "audio", "audios", "video", "videos",
	"chosen", "rejected", "label", "weight",
	"input_ids", "labels", "completion_mask", "assistant_masks", "loss_mask",
}
