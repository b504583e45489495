package tokenizer

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testdata/lines.py writes these folders, and the results of the packages rwkv and tiktoken.
const (
	worldFile = "world/rwkv_vocab_v20230424.txt"
	kimiFile  = "kimi/tiktoken.model"
)

// editedLines copies the folder of a vocabulary, and edits that file.
func editedLines(t testing.TB, file string, edit func(string) string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", filepath.Dir(file)))))
	text, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	writeFile(t, dir, filepath.Base(file), edit(string(text)))
	return dir
}

func unedited(text string) string { return text }

func TestLinesAgainstTheirOwnLibraries(t *testing.T) {
	onWindows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, file := range []string{worldFile, kimiFile} {
		cases := fixture[[]struct {
			Text string
			IDs  []int
		}](t, filepath.Dir(file)+"/cases.json")
		require.NotEmpty(t, cases)
		for _, edit := range []func(string) string{unedited, onWindows} {
			tok := mustLoad(t, editedLines(t, file, edit))
			for _, c := range cases {
				assert.Equal(t, c.IDs, tok.Encode(c.Text), "%s: %+q", file, c.Text)
				assert.Equal(t, c.Text, streamed(t, tok.NewDecoder(), c.IDs))
			}
		}
	}
}

func TestSpecialTokensOfWorld(t *testing.T) {
	const end = "<|rwkv_tokenizer_end_of_text|>"
	dir := editedLines(t, worldFile, unedited)
	tok := mustLoad(t, dir)
	require.Equal(t, []int{0}, tok.Encode(end))
	require.NotContains(t, tok.EncodePlain(end), 0)
	blankLine := tok.EncodePlain("\n\n")
	require.Equal(t, append(blankLine, 0), tok.EndTokens())
	require.Len(t, blankLine, 1)

	hello := tok.Encode("hello")
	writeJSON(t, dir, "tokenizer_config.json", object{"add_bos_token": true, "eos_token": "hello"})
	tok = mustLoad(t, dir)
	require.Equal(t, append([]int{0}, hello...), tok.Encode("hello"))
	require.NotContains(t, tok.EncodePlain("hello"), hello[0])
	require.Equal(t, end+"hello", decode(t, tok, tok.EncodePlain("hello")))

	writeJSON(t, dir, "added_tokens.json", object{"<a>": 1})
	_, err := Load(dir)
	require.ErrorContains(t, err, `the added token "<a>" has the id 1, which is that of "!"`)
}

func TestSpecialTokensOfKimi(t *testing.T) {
	dir := editedLines(t, kimiFile, unedited)
	tok := mustLoad(t, dir)
	require.Equal(t, tok.Encode("[EOS]"), tok.EndTokens())
	require.True(t, tok.IsSpecial(600), "a reserved token is special")
	require.Empty(t, specialTokensIn(tok, tok.EncodePlain("[EOS]<|im_end|><|reserved_token_600|>")))
	require.Len(t, tok.EncodePlain("<think>"), 1)

	writeJSON(t, dir, "tokenizer_config.json", object{"tokenizer_class": "OtherTokenizer"})
	_, err := Load(dir)
	require.ErrorContains(t, err, "does not say how to cut text")
}

func TestDamagedLines(t *testing.T) {
	for _, c := range []struct{ file, first, want string }{
		{worldFile, "1 '!' 2", "line 1, \"1 '!' 2\", is not a token"},
		{worldFile, "1 open('x') 1", "is not a token"},
		{worldFile, "1 b'é' 1", "is not a token"},
		{worldFile, "1 '' 0", "is not a token"},
		{worldFile, "2 '!' 1", "line 2 repeats"},
		{worldFile, "-1 '!' 1", "the id -1"},
		{worldFile, "", "no token for the byte 0x21"},
		{kimiFile, "!! 0", "is not a token"},
		{kimiFile, "IQ== 2000000000", "the id 2000000000"},
		{kimiFile, "Ig== 0", "line 2 repeats"},
		{kimiFile, strings.Repeat("AAAA", 2000) + " 0", "past the limit of 4096"},
	} {
		replaceFirst := func(text string) string { return c.first + text[strings.Index(text, "\n"):] }
		_, err := Load(editedLines(t, c.file, replaceFirst))
		assert.ErrorContains(t, err, c.want)
		assert.ErrorContains(t, err, filepath.Base(c.file))
	}
}

func TestOtherVocabulariesGetARecipe(t *testing.T) {
	for _, name := range []string{"tokenizer.model", "vocab.json"} {
		dir := t.TempDir()
		writeFile(t, dir, name, "")
		_, err := Load(dir)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, "has "+name+" but no tokenizer.json")
		require.ErrorContains(t, err, conversion)
	}
}
