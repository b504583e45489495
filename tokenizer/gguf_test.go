package tokenizer

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/gguftest"
)

// ggufOf writes a tokenizer's tokens as the converter does, under some keys that are short of "tokenizer.ggml.".
func ggufOf(t *testing.T, tok *Tokenizer, keys gguftest.Keys) string {
	types := slices.Repeat([]float32{normalType}, len(tok.spellings))
	for id, spelling := range tok.spellings {
		switch {
		case spelling == "":
			types[id] = unusedType
		case tok.IsSpecial(id):
			types[id] = controlType
		}
	}
	whole := gguftest.Keys{"tokenizer.ggml.tokens": tok.spellings, "tokenizer.ggml.token_type": types}
	for key, value := range keys {
		whole["tokenizer.ggml."+key] = value
	}
	return gguftest.Write(t, whole)
}

func requireSameIDs(t *testing.T, got, want *Tokenizer, texts []string) {
	t.Helper()
	require.NotEmpty(t, texts)
	for _, text := range texts {
		ids := want.Encode(text)
		require.Equal(t, ids, got.Encode(text), "%q", text)
		require.Equal(t, want.EncodePlain(text), got.EncodePlain(text), "%q", text)
		require.Equal(t, decode(t, want, ids), decode(t, got, ids))
	}
}

func TestAConvertedTokenizerIsLikeItsFolder(t *testing.T) {
	got := mustLoad(t, "../model/testdata/gguf/quantised-00001-of-00003.gguf")
	want := mustLoad(t, "../cmd/linattn/testdata/chat")
	requireSameIDs(t, got, want, append(fixture[[]string](t, "texts.json"), "a<|im_end|><think>"))
	require.Equal(t, want.EndTokens(), got.EndTokens())
	require.Equal(t, want.chat.source, got.chat.source)
	require.Equal(t, "<|im_end|>", got.chat.namedTokens["eos_token"].Content)
}

func TestSentencePieceInGGUF(t *testing.T) {
	want := mustLoad(t, "testdata/pieces")
	texts := fixture[[]string](t, "pieces/texts.json")
	keys := gguftest.Keys{"model": "llama", "bos_token_id": 1, "metaspace.prepend_scheme": "first"}
	requireSameIDs(t, mustLoad(t, ggufOf(t, want, keys)), want, texts)

	// Only the scores say whether "ab" or "bc" merges first, and without a scheme every run of text gets a space.
	got := mustLoad(t, gguftest.Write(t, gguftest.Keys{
		"tokenizer.ggml.model":      "llama",
		"tokenizer.ggml.tokens":     []string{"<s>", "▁", "a", "b", "c", "ab", "bc"},
		"tokenizer.ggml.token_type": []float32{controlType, 1, 1, 1, 1, 1, 1},
		"tokenizer.ggml.scores":     []float32{0, 0, 0, 0, 0, -2, -1},
	}))
	require.Equal(t, []int{1, 2, 6, 0, 1, 1, 5}, got.Encode("abc<s> ab"))
}

func TestWorldInGGUF(t *testing.T) {
	tokens := []string{"<s>"}
	for b := range 256 {
		tokens = append(tokens, `\x`+strconv.FormatInt(int64(256+b), 16)[1:])
	}
	tokens = append(tokens, `it's`, `\'"\\`, `\n\n`, `\xc3\xa9`)
	got := mustLoad(t, gguftest.Write(t, gguftest.Keys{
		"tokenizer.ggml.model":        "rwkv",
		"tokenizer.ggml.tokens":       tokens,
		"tokenizer.ggml.token_type":   append([]float32{controlType}, slices.Repeat([]float32{normalType}, 260)...),
		"tokenizer.ggml.eos_token_id": 0,
		"tokenizer.ggml.eot_token_id": 259,
		"tokenizer.chat_template":     "rwkv-world",
	}))
	require.Equal(t, []int{257, 258, 259, 260, 'x' + 1}, got.Encode("it's'\"\\\n\néx"))
	require.Equal(t, []int{0, 259}, got.EndTokens())
	require.False(t, got.HasChatTemplate())
}

func TestEveryCuttingKeepsTheText(t *testing.T) {
	const text = "It's 12345 HTMLTags,\r\n\n  汉字/é"
	base := mustLoad(t, tiny)
	for name := range cuttings {
		tok := mustLoad(t, ggufOf(t, base, gguftest.Keys{"model": "gpt2", "pre": name, "merges": []string{}}))
		require.Equal(t, text, decode(t, tok, tok.Encode(text)), name)
	}
}

func TestOtherTokenizersInGGUFAreRefused(t *testing.T) {
	base := mustLoad(t, tiny)
	for want, changes := range map[string]gguftest.Keys{
		"tokenizer.ggml.model is bert":  {"model": "bert"},
		"tokenizer.ggml.pre is default": {"pre": "default"},
		"normalizer.lowercase is 1":     {"normalizer.lowercase": true},
		"token_type is [1]":             {"token_type": []float32{1}},
		"bos_token_id is 99999":         {"add_bos_token": true, "bos_token_id": 99999},
		"is not two tokens":             {"merges": []string{"nothing"}},
		"no token for the byte":         {"model": "rwkv", "tokens": []string{"a"}, "token_type": []float32{1}},
	} {
		keys := gguftest.Keys{"model": "gpt2", "pre": "qwen2", "merges": []string{}}
		maps.Copy(keys, changes)
		_, err := Load(ggufOf(t, base, keys))
		require.ErrorContains(t, err, want)
	}
}

// FuzzGGUF changes a few bytes of a vocabulary. Loading must then give an error, or a tokenizer that works.
func FuzzGGUF(f *testing.F) {
	content, err := os.ReadFile(gguftest.Write(f, gguftest.Keys{
		"tokenizer.ggml.pre":          "qwen2",
		"tokenizer.ggml.tokens":       []string{"<s>", "▁", "a", "b", "ab"},
		"tokenizer.ggml.token_type":   []float32{controlType, 1, 1, 1, 1},
		"tokenizer.ggml.scores":       []float32{0, 0, 0, 0, -1},
		"tokenizer.ggml.merges":       []string{"a b"},
		"tokenizer.ggml.bos_token_id": 0,
		"tokenizer.ggml.eos_token_id": 0,
	}))
	require.NoError(f, err)
	for model := range ggufModels {
		f.Add(model, uint16(0), []byte{})
	}
	f.Fuzz(func(t *testing.T, model string, at uint16, damage []byte) {
		damaged := gguftest.WithKeys(content, gguftest.Keys{"tokenizer.ggml.model": model})
		copy(damaged[int(at)%len(damaged):], damage)
		if tok, err := Load(gguftest.Save(t, damaged)); err == nil {
			require.Subset(t, tok.Encode("ab a"), tok.EncodeContinuation("ab a"))
		}
	})
}
