package tokenizer

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// byteIDs returns one id for each byte of data.
func byteIDs(tok *Tokenizer, data string) []int {
	var ids []int
	for _, b := range []byte(data) {
		ids = append(ids, int(tok.model.(*bpe).characters[letterOf[b]]))
	}
	return ids
}

func TestDecoderWaitsForWholeCharacters(t *testing.T) {
	tok := mustLoad(t, tiny)
	decoder := tok.NewDecoder()
	var got []string
	for _, id := range byteIDs(tok, "a你\xffé\xf0\x9f") {
		text, err := decoder.Add(id)
		require.NoError(t, err)
		got = append(got, text)
	}
	require.Equal(t, []string{"a", "", "", "你", "\uFFFD", "", "é", "", ""}, got)
	require.Equal(t, "\uFFFD", decoder.Flush())
	require.Empty(t, decoder.Flush())
}

// The expected texts are those of Python's bytes.decode(errors="replace").
func TestInvalidBytesDecodeAsInPython(t *testing.T) {
	tok := mustLoad(t, tiny)
	for data, want := range map[string]string{
		"\xf0\x9f\x98a":    "\uFFFDa",
		"\x80\x80":         "\uFFFD\uFFFD",
		"\xed\xa0\x80":     "\uFFFD\uFFFD\uFFFD",
		"\xe0\x80":         "\uFFFD\uFFFD",
		"\xe4\xbd\xe4\xbd": "\uFFFD\uFFFD",
		"\xef\xbb\xbfa":    "\uFEFFa",
	} {
		require.Equal(t, want, decode(t, tok, byteIDs(tok, data)), "%+q", data)
	}
}

func TestIDsOutsideTheVocabulary(t *testing.T) {
	tok := mustLoad(t, tiny)
	halves := byteIDs(tok, "é")
	require.Equal(t, "é", decode(t, tok, []int{halves[0], len(tok.spellings), halves[1]}))

	decoder := tok.NewDecoder()
	_, err := decoder.Add(halves[0])
	require.NoError(t, err)
	_, err = decoder.Add(halves[0], -1)
	require.EqualError(t, err, "tokenizer: id -1 is negative")
	text, err := decoder.Add(halves[1])
	require.NoError(t, err)
	require.Equal(t, "é", text)
}

func TestBytesAndKindOfAToken(t *testing.T) {
	tok := mustLoad(t, tiny)
	for _, c := range []struct {
		text    string
		special bool
	}{{" ", false}, {"\xff", false}, {"hello", false}, {"<think>", false}, {"<|im_end|>", true}} {
		id := tok.Encode(c.text)[0]
		require.Equal(t, c.text, string(tok.TokenBytes(id)))
		require.Equal(t, c.special, tok.IsSpecial(id), c.text)
	}
	for _, id := range []int{-1, len(tok.spellings)} {
		require.Nil(t, tok.TokenBytes(id))
		require.False(t, tok.IsSpecial(id))
	}
}
