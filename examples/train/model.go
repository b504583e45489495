package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"unicode"

	"github.com/linattn/linattn/train"
)

// An object is part of a JSON file.
type object = map[string]any

// newModel returns an untrained model. Its config and tokenizer go with it when it is saved.
func newModel(family string, heads int) (*train.Model, error) {
	config, err := newConfig(family, heads)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "linattn-config")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	files := map[string]object{
		"config.json":           config,
		"tokenizer.json":        byteTokenizer(),
		"tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"},
	}
	for name, content := range files {
		text, err := json.MarshalIndent(content, "", "  ")
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			return nil, err
		}
	}
	const seed = 1
	// The model is small, so a whole batch can run at once, which keeps more cores busy.
	return train.New(dir, seed, train.Options{PassTokens: batchSize * passageBytes})
}

// byteTokenizer is byte-level BPE with no merges, so each byte's id is its value.
func byteTokenizer() object {
	// That format spells a visible byte as itself, and the others as the characters from U+0100 on.
	vocabulary := map[string]int{}
	substitute := rune(256)
	for b := range rune(256) {
		spelling := b
		if b == ' ' || !unicode.IsPrint(b) {
			spelling = substitute
			substitute++
		}
		vocabulary[string(spelling)] = int(b)
	}
	byteLevel := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false}
	return object{
		"version":       "1.0",
		"added_tokens":  []any{},
		"pre_tokenizer": byteLevel,
		"model":         object{"type": "BPE", "vocab": vocabulary, "merges": []any{}},
		"decoder":       byteLevel,
	}
}
