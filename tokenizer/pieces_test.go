package tokenizer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pieces is a folder in Llama 2's style. testdata/pieces.py writes it, and the results of transformers.
const pieces = "testdata/pieces"

// streamed decodes ids one at a time.
func streamed(t *testing.T, decoder *Decoder, ids []int) string {
	var text string
	for _, id := range ids {
		more, err := decoder.Add(id)
		require.NoError(t, err)
		text += more
	}
	return text + decoder.Flush()
}

func TestPiecesAgainstTransformers(t *testing.T) {
	variants := fixture[[]variant](t, "pieces.json")
	require.NotEmpty(t, variants)
	for _, v := range variants {
		t.Run(v.Name, func(t *testing.T) {
			tok := v.loadFrom(t, "pieces")
			v.check(t, tok, fixture[[]string](t, "pieces/texts.json"))

			require.NotEmpty(t, v.Streams)
			alone, after := tok.NewDecoder(), tok.NewContinuationDecoder() // Flush makes them as new.
			for _, s := range v.Streams {
				assert.Equal(t, s.Alone, streamed(t, alone, s.IDs), s.IDs)
				assert.Equal(t, s.After, streamed(t, after, s.IDs), s.IDs)
			}
		})
	}
}

func TestBytesOfPieces(t *testing.T) {
	tok := mustLoad(t, pieces)
	const text = "hello wor\xffld\n\U0001F600\xe4\xbd \uFFFD"
	var data []byte
	for _, id := range tok.EncodeContinuation(text) {
		data = append(data, tok.TokenBytes(id)...)
	}
	require.Equal(t, " "+text, string(data))
}

func TestNoNormalizerHelpsAUserToASpecialToken(t *testing.T) {
	const template = `{% for m in messages %}{{ m.content }}{% endfor %}`
	for _, c := range []struct{ steps, token, text string }{
		{`{"type": "Prepend", "prepend": "▁"}`, "<y>", "<y>"},
		{`{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}`, "▁<y>", "a <y>"},
		{`{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}`, " <y>", "a▁<y>"},
		{`{"type": "Replace", "pattern": {"String": "-"}, "content": ""}`, "<y>", "--<-y>"},
		{`{"type": "Replace", "pattern": {"String": "["}, "content": "<"}`, "<y>", "[y>"},
		{`{"type": "Replace", "pattern": {"String": "<x"}, "content": "y>"}`, "<y>", "<<x"},
	} {
		dir := folderFrom(t, "pieces", `{"normalizer": `+c.steps+`, "pre_tokenizer": null,
			"added_tokens": [{"content": "`+c.token+`", "normalized": true, "special": true}]}`)
		writeFile(t, dir, "chat_template.jinja", template)
		tok := mustLoad(t, dir)
		special := len(tok.spellings) - 1
		require.Contains(t, tok.Encode(c.text), special, c)
		require.NotContains(t, tok.EncodePlain(c.text), special, c)
		require.NotContains(t, encodeChat(t, tok, question(c.text), ChatOptions{}), special, c)
	}
}

func TestSpecialCharacterFallsBackToBytes(t *testing.T) {
	tok := mustLoad(t, folderFrom(t, "pieces", `{"added_tokens": [{"content": "é", "special": true}]}`))
	special := tok.EncodeContinuation("é")[0]
	require.True(t, tok.IsSpecial(special))
	require.NotContains(t, tok.EncodePlain("é"), special)
	require.Equal(t, "<s> é", decode(t, tok, tok.EncodePlain("é")))
}

func TestByteLevelFolderThatNamesLlamaTokenizer(t *testing.T) {
	dir := folderWith(t, `{}`)
	writeJSON(t, dir, "tokenizer_config.json", object{"tokenizer_class": "LlamaTokenizerFast", "legacy": true})
	require.Equal(t, mustLoad(t, tiny).Encode("hello world"), mustLoad(t, dir).Encode("hello world"))
}
