package tokenizer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// listOf returns a JSON list of so many elements, each with its index in place of any #.
func listOf(count int, element string) string {
	elements := make([]string, count)
	for i := range elements {
		elements[i] = strings.ReplaceAll(element, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func TestLimitsNameTheirCause(t *testing.T) {
	const model = `"model": {"vocab": {"a": 0}}, "decoder": {"type": "Fuse"}`
	const doubling = `{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`
	letters := func(count int) string { return strings.Repeat("a", count) }
	steps := func(kind string, count int) string {
		return fmt.Sprintf(`"%s": {"type": "Sequence", "%[1]ss": %s}`, kind, listOf(count, doubling))
	}
	normalizer := func(keys string) string { return `"normalizer": {` + keys + `}` }
	frame := func(ids string) string {
		return `"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "s"}}],
			"special_tokens": {"s": {"ids": ` + ids + `}}}`
	}
	for _, c := range []struct{ keys, want string }{
		{`"added_tokens": ["` + letters(5_000_000) + `"]`, `"added_tokens" has a token or other string`},
		{`"added_tokens": ["\"` + letters(1024) + `"]`, "has 1025 bytes, past the limit of 1024"},
		{`"model": {"merges": ` + listOf(1_000_001, "1") + `}`, `entries at "model" are past the limit of 1000000`},
		{steps("normalizer", 6) + `, "added_tokens": [{"content": "` + letters(20) + `", "normalized": true}]`, "1280"},
		{`"added_tokens": ` + listOf(100_001, `"<#>"`), `at "added_tokens" are past the limit of 100000`},
		{`"added_tokens": ` + listOf(4200, `"#`+letters(1000)+`"`), "4194304 bytes in all"},
		{`"added_tokens": ` + listOf(20, listOf(60_000, "1")), "added_tokens: the JSON is past the limit"},
		{`"model": {"vocab": {"` + letters(5000) + `": 1}}`, "has 5000 bytes, past the limit of 4096"},
		{`"model": {"vocab": {"b": 16000000}}`, "the id 16000000"},
		{frame(`[-5]`), "the id -5"},
		{frame(listOf(65, "#")), "TemplateProcessing is past the limit"},
		{steps("normalizer", 17), "17 steps"},
		{steps("normalizer", 3000), "a component: the JSON is past the limit"},
		{normalizer(strings.Repeat(`"normalizers": [{`, 1000)), "nested past the limit"},
		{steps("normalizer", 7), "normalizer could make a text 128 times"},
		{steps("decoder", 7), "decoder could make a text 128 times"},
		{normalizer(`"type": "Prepend", "prepend": "` + letters(100) + `"`), "could make a text 101 times"},
		{normalizer(`"type": "Replace", "pattern": {"String": "` + letters(5000) + `"}`), "a pattern has 5000 bytes"},
	} {
		dir := t.TempDir()
		writeFile(t, dir, "tokenizer.json", "{"+model+","+c.keys+"}")
		_, err := Load(dir)
		require.ErrorContains(t, err, c.want)
		assert.Less(t, len(err.Error()), 400)
	}
}

func TestHugeFilesAreNotRead(t *testing.T) {
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json", "rwkv_vocab_v20230424.txt"} {
		dir := t.TempDir()
		writeFile(t, dir, name, "")
		require.NoError(t, os.Truncate(filepath.Join(dir, name), 65<<20))
		_, err := Load(dir)
		require.ErrorContains(t, err, name+": it has 68157440 bytes, past the limit")
	}
}

func TestAddedTokensCountAcrossFiles(t *testing.T) {
	dir := folderWith(t, `{}`)
	writeFile(t, dir, "tokenizer_config.json", `{"extra_special_tokens": `+listOf(100_000, `"<#>"`)+`}`)
	_, err := Load(dir)
	require.ErrorContains(t, err, "the added tokens are past the limit of 100000")
}

func TestPatternThatWouldBacktrackForEver(t *testing.T) {
	tok := mustLoad(t, folderWith(t, `{"pre_tokenizer": {"type": "Sequence", "pretokenizers": [
		{"type": "Split", "pattern": {"Regex": "(a+)+b"}, "behavior": "Removed"}, {"type": "ByteLevel"}]}}`))
	letters := strings.Repeat("a", 60)
	require.Equal(t, letters+" ", decode(t, tok, tok.Encode(letters+" "+letters+"b")))
}

func FuzzLoad(f *testing.F) {
	const model = `"model": {"vocab": {"a": 0, "▁": 1, "▁a": 2, "<0x0A>": 3, "?": 4}, "merges": ["▁ a"],
		"byte_fallback": true, "unk_token": "?"}`
	f.Add(`{`+model+`, "added_tokens": [{"content": "<s>", "special": true, "normalized": true, "lstrip": true}],
		"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Prepend", "prepend": "▁"},
			{"type": "Replace", "pattern": {"Regex": " +"}, "content": "▁"}]},
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
		"decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"},
			{"type": "Strip", "content": "▁", "start": 1}]}}`, `{"eos_token": "a"}`, " a\n<s> é\xff")
	f.Add(`{`+model+`, "decoder": {"type": "ByteLevel"}, "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
		{"type": "Split", "pattern": {"Regex": "(a+)+b"}, "behavior": "Isolated"}, {"type": "ByteLevel"}]}}`,
		`{"added_tokens_decoder": {"9": {"content": " ", "rstrip": true}}}`, "aaa  b")
	f.Add(`{`+model+`}`, `{"tokenizer_class": "LlamaTokenizer", "legacy": true}`, "a</s>a")
	f.Fuzz(func(t *testing.T, file, config, text string) {
		dir := t.TempDir()
		writeFile(t, dir, "tokenizer.json", file)
		writeFile(t, dir, "tokenizer_config.json", config)
		tok, err := Load(dir)
		if err != nil {
			return
		}
		for _, ids := range [][]int{tok.Encode(text), tok.EncodePlain(text)} {
			whole := decode(t, tok, ids)
			require.True(t, utf8.ValidString(whole))
			require.Equal(t, whole, streamed(t, tok.NewDecoder(), ids))
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add(`900 b'\xe4\'' 2`)
	f.Add(`901 "\u4f60\t" 4`)
	f.Add(`5L2g 902`)
	f.Fuzz(func(t *testing.T, line string) {
		if token, _, ok := parseWorldLine(line); ok {
			require.True(t, strings.HasSuffix(line, fmt.Sprint(" ", len(token))))
		}
		if token, _, ok := parseTiktokenLine(line); ok {
			require.Less(t, len(token), len(line))
		}
	})
}
