package tokenizer

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAgainstTransformers(t *testing.T) {
	texts := fixture[[]string](t, "texts.json")
	variants := fixture[[]variant](t, "variants.json")
	require.NotEmpty(t, variants)
	for _, v := range variants {
		t.Run(v.Name, func(t *testing.T) {
			v.check(t, v.load(t), texts)
		})
	}
}

func (v variant) check(t *testing.T, tok *Tokenizer, texts []string) {
	for i, text := range texts {
		assert.Equal(t, v.IDs[i], tok.Encode(text), "Encode(%+q)", text)

		plain, differs := v.Plain[i]
		if !differs {
			plain = v.IDs[i]
		}
		assert.Equal(t, plain, tok.EncodePlain(text), "EncodePlain(%+q)", text)

		decoded, differs := v.Decoded[i]
		if !differs {
			decoded = text
		}
		assert.Equal(t, decoded, decode(t, tok, v.IDs[i]))
	}
}

func TestMergesCannotMakeASpecialToken(t *testing.T) {
	for _, changes := range []string{`{}`, `{"model": {"ignore_merges": true}}`} {
		dir := folderWith(t, changes)
		hello := mustLoad(t, dir).Encode("hello")
		require.Len(t, hello, 1)

		writeJSON(t, dir, "tokenizer_config.json", object{"eos_token": "hello"})
		tok := mustLoad(t, dir)
		require.Equal(t, hello, tok.Encode("hello"))
		require.NotContains(t, tok.EncodePlain("hello"), hello[0])
		require.Equal(t, "hello", decode(t, tok, tok.EncodePlain("hello")))
	}
}

func TestInvalidUTF8KeepsItsBytes(t *testing.T) {
	const text = "a\xff\xc3 \xe4\xbd<|im_end|>\xf0\x9f\x98\u0301 \x80\uFFFD\xed\xa0\x80 1\xc0"
	for _, v := range fixture[[]variant](t, "variants.json") {
		if !slices.Contains([]string{"qwen", "granite", "neox", "falcon"}, v.Name) {
			continue
		}
		tok := v.load(t)
		var data []byte
		for _, id := range tok.Encode(text) {
			data = appendBytes(data, tok.spellings[id])
		}
		require.Equal(t, text, string(data), v.Name)
	}
}

func TestInvalidUTF8WithoutATokenIsReplaced(t *testing.T) {
	// The last three letters spell U+FFFD.
	tok := mustLoad(t, folderWith(t, `{"model": {"vocab": {"a": 0, "ï": 1, "¿": 2, "½": 3}, "merges": []}}`))
	require.Equal(t, "a\uFFFDa", decode(t, tok, tok.Encode("a\xffa")))
}

// A quadratic step would take minutes on one of these runs.
func TestLongRuns(t *testing.T) {
	length := 200_000
	if testing.Short() {
		length = 2_000
	}
	tok := mustLoad(t, tiny)
	for _, unit := range []string{"a", " ", "1", "\u0315"} {
		text := strings.Repeat(unit, length/len(unit))
		require.True(t, text == decode(t, tok, tok.Encode(text)), "a run of %+q", unit)
	}
}

func TestConcurrentUse(t *testing.T) {
	text := strings.Join(fixture[[]string](t, "texts.json"), "")
	run := func(tok *Tokenizer) []any {
		ids := tok.Encode(text)
		decoded, decodeErr := tok.Decode(ids)
		chat, chatErr := tok.EncodeChat([]Message{{Role: "user", Content: text}}, ChatOptions{})
		assert.NoError(t, decodeErr)
		assert.NoError(t, chatErr)
		return []any{ids, decoded, chat}
	}
	want := run(mustLoad(t, tiny))
	shared := mustLoad(t, tiny)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { assert.Equal(t, want, run(shared)) })
	}
	group.Wait()
}

// Once b and c have merged, a must wait for the rank of "a bc", and not take that of "a b".
func TestMergesGoByRank(t *testing.T) {
	tok := mustLoad(t, folderWith(t, `{"model": {
		"vocab": {"a": 0, "b": 1, "c": 2, "d": 3, "bc": 4, "ab": 5, "bcd": 6, "abc": 7},
		"merges": ["b c", "a b", "bc d", "a bc"]}}`))
	require.Equal(t, []int{0, 6}, tok.Encode("abcd"))
}

func TestContinuationHasNoTokensAroundIt(t *testing.T) {
	tok := mustLoad(t, folderWith(t, `{"post_processor": {"type": "TemplateProcessing",
		"single": [{"SpecialToken": {"id": "mark"}}, {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "mark"}}],
		"special_tokens": {"mark": {"ids": [456]}}}}`))
	require.Equal(t, "<|im_start|>hello<|im_start|>", decode(t, tok, tok.Encode("hello")))
	require.Equal(t, "hello", decode(t, tok, tok.EncodeContinuation("hello")))
}
