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
func newModel(heads int) (*train.Model, error) {
	dir, err := os.MkdirTemp("", "linattn-config")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	files := map[string]object{
		"config.json":           config(heads),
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
	return train.New(dir, seed, train.Options{})
}

// config describes three layers of Gated DeltaNet and then one of softmax attention.
func config(heads int) object {
	const width = 64
	return object{
		"architectures":          []string{"Qwen3_5ForCausalLM"},
		"model_type":             "qwen3_5_text",
		"vocab_size":             256,
		"tie_word_embeddings":    true,
		"num_hidden_layers":      4,
		"hidden_size":            heads * width,
		"intermediate_size":      3 * heads * width,
		"num_attention_heads":    heads,
		"num_key_value_heads":    heads,
		"head_dim":               width,
		"linear_num_key_heads":   heads,
		"linear_num_value_heads": heads,
		"linear_key_head_dim":    width,
		"linear_value_head_dim":  width,
	}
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
