package tokenizer

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestRefusalsNameTheirCause(t *testing.T) {
	preTokenizers := func(first, second string) string {
		return `{"pre_tokenizer": {"type": "Sequence", "pretokenizers": [` + first + `,` + second + `]}}`
	}
	split := func(pattern, behavior string) string {
		step := fmt.Sprintf(`{"type": "Split", "pattern": {"Regex": %q}, "behavior": %q}`, pattern, behavior)
		return preTokenizers(step, `{"type": "ByteLevel"}`)
	}
	const first = `{"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"}`
	const template = `{"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A"}}]}`
	const twoTemplates = `{"type": "Sequence", "processors": [` + template + `,` + template + `]}`
	const unknownToken = `{"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}]}`
	for _, c := range []struct{ changes, want string }{
		{`{"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}]}}`, `normalizer "NFKC"`},
		{`{"pre_tokenizer": {"type": "Whitespace"}}`, `pre_tokenizer "Whitespace"`},
		{`{"pre_tokenizer": {"type": "Metaspace"}}`, "replacement of a Metaspace"},
		{`{"pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "last"}}`, `prepend_scheme "last"`},
		{preTokenizers(`{"type": "Digits"}`, first), "only as the first step"},
		{preTokenizers(first, `{"type": "ByteLevel"}`), "only one ByteLevel or Metaspace"},
		{`{"normalizer": {"type": "Replace", "pattern": {"Regex": "a*"}}}`, "can match nothing"},
		{`{"normalizer": {"type": "Prepend", "prepend": "<>"},
			"added_tokens": [{"content": "<>", "special": true, "normalized": true}]}`, "could make the special token"},
		{`{"decoder": {"type": "Strip", "content": " ", "stop": 1}}`, "a stop of 0"},
		{`{"decoder": {"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Metaspace"}]}}`, "after Fuse"},
		{`{"pre_tokenizer": null}`, "pre_tokenizer must have a ByteLevel step"},
		{`{"post_processor": {"type": "RobertaProcessing"}}`, `post_processor "RobertaProcessing"`},
		{`{"post_processor": {"type": "TemplateProcessing"}}`, "holds the text 0 times"},
		{`{"post_processor": ` + twoTemplates + `}`, "more than one TemplateProcessing"},
		{`{"post_processor": ` + unknownToken + `}`, `no ids for "<s>"`},
		{`{"decoder": {"type": "WordPiece"}}`, `decoder "WordPiece"`},
		{`{"decoder": null}`, "decoder must be"},
		{`{"model": {"type": "Unigram", "vocab": [["a", -1.5]]}}`, `model "Unigram"`},
		{`{"model": {"dropout": 0.1}}`, "dropout"},
		{`{"model": {"continuing_subword_prefix": "##"}}`, "continuing_subword_prefix"},
		{`{"model": {"end_of_word_suffix": "</w>"}}`, "end_of_word_suffix"},
		{`{"model": {"vocab": null}}`, "no vocab"},
		{`{"model": {"vocab": {"a": -1}}}`, "the id -1"},
		{`{"model": {"vocab": {"a": 2000000000}}}`, "the id 2000000000"},
		{`{"model": {"vocab": {"a": 0}, "unk_token": "?"}}`, `unk_token "?"`},
		{`{"model": {"merges": ["q z"]}}`, `merge 0, ["q" "z"]`},
		{`{"model": {"merges": [["a"]]}}`, "merge 0"},
		{split(`a`, "Shuffled"), `behavior "Shuffled"`},
		{split(``, "Isolated"), "no pattern"},
		{split(`(a`, "Isolated"), "pattern `(a`"},
	} {
		_, err := Load(folderWith(t, c.changes))
		require.ErrorContains(t, err, c.want)
		require.ErrorContains(t, err, "tokenizer.json")
	}
}

func TestUnusableFiles(t *testing.T) {
	_, err := Load(t.TempDir())
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, "tokenizer.json")

	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12807982\n"
	const config = "tokenizer_config.json"
	for _, file := range []struct{ name, text, want string }{
		{"tokenizer.json", pointer, "LFS pointer"},
		{"tokenizer.json", `{"model": {`, "unexpected end"},
		{"chat_template.jinja", pointer, "LFS pointer"},
		{"chat_template.json", `{"chat_template": 1}`, "cannot unmarshal number"},
		{"special_tokens_map.json", `{"additional_special_tokens": 1}`, "additional_special_tokens"},
		{config, `{"split_special_tokens": true}`, "split_special_tokens"},
		{config, `{"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": true}`, "add_prefix_space"},
		{config, `{"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": true}`, "clean_up"},
	} {
		dir := folderWith(t, `{}`)
		writeFile(t, dir, file.name, file.text)
		tok, err := Load(dir)
		require.Nil(t, tok)
		require.ErrorContains(t, err, file.name)
		require.ErrorContains(t, err, file.want)
	}
}

func TestDanglingLinkIsNotAnAbsentFile(t *testing.T) {
	for _, name := range []string{"tokenizer_config.json", "chat_template.jinja"} {
		dir := folderWith(t, `{}`)
		if err := os.Symlink("../blobs/0", filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
		_, err := Load(dir)
		require.ErrorContains(t, err, name+" is a dangling symbolic link")
	}
}

func TestByteOrderMarks(t *testing.T) {
	messages := question("hello 你好")
	want := encodeChat(t, mustLoad(t, tiny), messages, ChatOptions{})
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for _, saved := range []encoding.Encoding{unicode.UTF8BOM, utf16} {
		dir := t.TempDir()
		for _, name := range []string{"tokenizer.json", "tokenizer_config.json", "chat_template.jinja"} {
			clean, err := os.ReadFile(tiny + "/" + name)
			require.NoError(t, err)
			marked, err := saved.NewEncoder().Bytes(clean)
			require.NoError(t, err)
			writeFile(t, dir, name, string(marked))
		}
		require.Equal(t, want, encodeChat(t, mustLoad(t, dir), messages, ChatOptions{}))
	}
}

func TestEndTokens(t *testing.T) {
	dir := folderWith(t, `{}`)
	require.Empty(t, mustLoad(t, dir).EndTokens())

	for _, file := range []struct{ name, text, want string }{
		{"tokenizer_config.json", `{"eos_token": "<|im_end|>", "bos_token": null}`, "<|im_end|>"},
		{"special_tokens_map.json", `{"eos_token": {"content": "</think>"}}`, "</think>"},
		{"tokenizer_config.json", `{"eos_token": "<end>", "added_tokens_decoder": {}}`, "<end>"},
	} {
		writeFile(t, dir, file.name, file.text)
		tok := mustLoad(t, dir)
		require.Len(t, tok.EndTokens(), 1)
		require.Equal(t, tok.Encode(file.want), tok.EndTokens())
		require.NotContains(t, tok.EncodePlain(file.want), tok.EndTokens()[0])
	}
}

func TestLegacyAddedTokens(t *testing.T) {
	dir := folderWith(t, `{}`)
	next := len(mustLoad(t, dir).spellings)
	writeJSON(t, dir, "added_tokens.json", object{"<b>": next, "<a>": next + 1, "<think>": next - 2})
	require.Equal(t, []int{next + 1, next, next - 2}, mustLoad(t, dir).Encode("<a><b><think>"))
}
