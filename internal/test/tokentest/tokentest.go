// Package tokentest makes tokenizers that have just the tokens and the chat template that a test needs.
package tokentest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tokenizer"
)

// End is the special token that ends an answer.
const End = "<|end|>"

// New returns a byte-level tokenizer and the number of its ids. Each byte's id is its value. Tokens come next, then
// [End] and the other special tokens. It has no merges, so that it encodes ordinary text byte by byte.
func New(tb testing.TB, template string, tokens, specials []string) (*tokenizer.Tokenizer, int) {
	var letters [256]rune
	vocabulary := map[string]int{}
	spare := rune(0x100)
	for b := range letters {
		letters[b] = rune(b)
		if b == ' ' || !unicode.IsPrint(rune(b)) {
			letters[b] = spare
			spare++
		}
		vocabulary[string(letters[b])] = b
	}
	for _, token := range tokens {
		var spelling []rune
		for _, b := range []byte(token) {
			spelling = append(spelling, letters[b])
		}
		if _, isKnown := vocabulary[string(spelling)]; !isKnown {
			vocabulary[string(spelling)] = len(vocabulary)
		}
	}

	type object = map[string]any
	var added []object
	for i, token := range append([]string{End}, specials...) {
		added = append(added, object{"id": len(vocabulary) + i, "content": token, "special": true})
	}
	dir := tb.TempDir()
	for name, content := range map[string]object{
		"tokenizer_config.json": {"eos_token": End, "chat_template": template},
		"tokenizer.json": {
			"added_tokens":  added,
			"pre_tokenizer": object{"type": "ByteLevel", "add_prefix_space": false},
			"decoder":       object{"type": "ByteLevel"},
			"model":         object{"type": "BPE", "vocab": vocabulary, "merges": []string{}},
		},
	} {
		data, err := json.Marshal(content)
		require.NoError(tb, err)
		require.NoError(tb, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	tok, err := tokenizer.Load(dir)
	require.NoError(tb, err)
	return tok, len(vocabulary) + len(added)
}
