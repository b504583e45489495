package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tokenizer"
)

const tinyTokenizer = "../tokenizer/testdata/tiny"

// BenchmarkEncode repeats texts that are hard on a backtracking pattern, on merging or on normalisation.
// Time is linear in the text where the rate is the same at both lengths.
func BenchmarkEncode(b *testing.B) {
	tok, err := tokenizer.Load(tinyTokenizer)
	require.NoError(b, err)
	for _, kind := range []struct{ name, unit string }{
		{"prose", "It's a state of 128 numbers, hello world.\n"},
		{"letters", "a"},
		{"spaces", " "},
		{"lines", " \n"},
		{"digits", "1"},
		{"marks", "\u0315\u0301"},
		{"openers", "<|im_"},
	} {
		for _, kibibytes := range []int{64, 1024} {
			text := strings.Repeat(kind.unit, kibibytes<<10/len(kind.unit))
			b.Run(fmt.Sprintf("%s/%dKiB", kind.name, kibibytes), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					tok.EncodePlain(text)
				}
			})
		}
	}
}

// BenchmarkLoadTokenizer loads a vocabulary of Qwen3.5's size, indented as Python saves it.
func BenchmarkLoadTokenizer(b *testing.B) {
	const letters = "abcdefghijklmnopqrstuvwxyzĠ"
	tokens := strings.Split(letters, "")
	var merges [][2]string
	for i := 0; len(tokens) < 250_000; i++ {
		for letter := range strings.SplitSeq(letters, "") {
			merges = append(merges, [2]string{tokens[i], letter})
			tokens = append(tokens, tokens[i]+letter)
		}
	}
	vocabulary := map[string]int{}
	for id, token := range tokens {
		vocabulary[token] = id
	}
	byteLevel := map[string]any{"type": "ByteLevel"}
	data, err := json.MarshalIndent(map[string]any{
		"pre_tokenizer": byteLevel,
		"decoder":       byteLevel,
		"model":         map[string]any{"type": "BPE", "vocab": vocabulary, "merges": merges},
	}, "", "  ")
	require.NoError(b, err)
	dir := b.TempDir()
	require.NoError(b, os.WriteFile(filepath.Join(dir, "tokenizer.json"), data, 0o600))

	b.SetBytes(int64(len(data)))
	for b.Loop() {
		_, err := tokenizer.Load(dir)
		require.NoError(b, err)
	}
}
