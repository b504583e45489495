package grammar

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
	"github.com/linattn/linattn/internal/test/tokentest"
)

// after returns the matcher after some tokens, and reports whether Mask allowed each of them.
func after(t *testing.T, m Matcher, tokens ...string) (Matcher, bool) {
	v := m.walker.vocabulary
	for _, token := range tokens {
		id := slices.Index(v.texts, token)
		if token == tokentest.End {
			id = v.endTokens[0]
		}
		require.GreaterOrEqual(t, id, 0, "%q is no token", token)
		next, isAllowed := m.Next(id)
		require.Equal(t, isAllowed, slices.Contains(allowedBy(t, m), id), token)
		if !isAllowed {
			return m, false
		}
		m = next
	}
	return m, true
}

// allows is after for tokens that are joined by "·".
func allows(t *testing.T, m Matcher, tokens string) bool {
	_, isAllowed := after(t, m, strings.Split(tokens, "·")...)
	return isAllowed
}

func TestTokensInAString(t *testing.T) {
	v := newTestVocabulary(t, "")
	m := v.Start(compile(t, `{"type": "string", "maxLength": 20}`))
	for tokens, want := range map[string]bool{
		"\"·\xf0\x9f·\x98\x80\"·<|end|>": true,
		"\"·\xe6\x97·\xa5\xe6·\x97·\xa5": true,
		"\"·\xe6\x97·\"":                 false,
		"\"·\xed\xa0":                    false,
		`"·\ud83d·\ude00·"·<|end|>`:      true,
		`"·\ud83d·"`:                     false,
		`"·longer than most·ab·ab·"`:     true,
		`"·longer than most·ab·abc`:      false,
		`"·<|special|>`:                  false,
		`"·<·|·e·n·d·|·>·"`:              true,
		`"·<|end|>`:                      false,
		"\n\n·\"\"·<|end|>":              true,
		"\n\n· ":                         false,
	} {
		require.Equal(t, want, allows(t, m, tokens), "%q", tokens)
	}
	complete, _ := after(t, m, `""`)
	require.Equal(t, v.endTokens, allowedBy(t, complete))
}

func TestEarlierMatchersStayAsTheyWere(t *testing.T) {
	v := newTestVocabulary(t, "")
	m, _ := after(t, v.Start(compile(t, pydanticSchema)), `{"`)
	before := allowedBy(t, m)
	rng := rand.New(rand.NewPCG(1, 1))
	validate := validatorOf(t, []byte(pydanticSchema))
	for range 10 {
		text, isFinished := wander(t, rng, m)
		require.True(t, isFinished)
		require.NoError(t, validate(`{"`+text))
		require.Equal(t, before, allowedBy(t, m))
	}
}

func TestThinkingStaysFree(t *testing.T) {
	const (
		asked  = "<|special|>assistant\n"
		opened = asked + "<think>\n"
		closed = opened + "</think>\n\n"
	)
	g := compile(t, `{"type": "object"}`)
	ordinary := newTestVocabulary(t, "<think></think>")
	tok, size := tokentest.New(t, "<think></think>", []string{"{}"}, []string{"<|special|>", "<think>", "</think>"})
	special, err := NewVocabulary(tok, size, tok.EndTokens())
	require.NoError(t, err)

	for _, v := range []*Vocabulary{ordinary, special} {
		for _, c := range []struct {
			prompt, tokens string
			isAllowed      bool
		}{
			{opened, "a·\xff·<|special|>·<think>·</think>·\n·\n·{}·<|end|>", true},
			{opened, "<·<·/·t·h·i·n·k·>·{}·<|end|>", true},
			{opened, "{}·<|end|>", false},
			{opened, "</think>·a", false},
			{opened, "</think>·</think>", false},
			{asked, "\n·<think>·a·</think>·{}·<|end|>", true},
			{asked, "{}·<|end|>", true},
			{asked, "a", false},
			{closed, "<think>", false},
		} {
			m := v.StartAnswer(g, v.tokenizer.Encode(c.prompt))
			require.Equal(t, c.isAllowed, allows(t, m, c.tokens), "%q after %q", c.tokens, c.prompt)
		}
	}
	m := ordinary.StartAnswer(g, ordinary.tokenizer.Encode(opened))
	require.True(t, allows(t, m, "</think>{·}·<|end|>"))
	require.Len(t, allowedBy(t, m), len(ordinary.plain.ids)+len(ordinary.others.ids)+len(ordinary.specials))
}

func TestBareStringsStopBeforeTheirTag(t *testing.T) {
	const schemaJSON = `{"properties": {"a": {"type": "string", "maxLength": 3}, "b": {"type": "string"}, "c": true}}`
	arguments, err := CompileArguments([]byte(schemaJSON), true, &Budget{})
	require.NoError(t, err)
	v := newTestVocabulary(t, "")
	rng := rand.New(rand.NewPCG(1, 1))
	var matchers []Matcher
	for _, p := range arguments.Parameters {
		m := v.Start(Sequence(Literal("="), p.Bare("</p>"), Markup("</p>")))
		m, _ = after(t, m, "=")
		matchers = append(matchers, m)
		for range 5 {
			text, isFinished := wander(t, rng, m)
			require.True(t, !isFinished || utf8.ValidString(text), "%q", text)
		}
	}
	require.True(t, allows(t, matchers[0], "ab·a<·/·p>·<|end|>"))
	require.False(t, allows(t, matchers[0], "ab·ab"))
	require.True(t, allows(t, matchers[1], "[[·\n·\"·</·</p>·<|end|>"))
	require.False(t, allows(t, matchers[1], "</p>·a"))
	require.False(t, allows(t, matchers[1], "\xe6\x97·</p>"))
	require.False(t, allows(t, matchers[2], "[[·a"), "a string must not start as an array does")
}

func TestVocabulariesThatCouldGetStuck(t *testing.T) {
	tok, size := tokentest.New(t, "", nil, nil)
	_, err := NewVocabulary(tok, size, []int{size})
	require.ErrorContains(t, err, "no end token")
	_, err = NewVocabulary(tok, size, []int{0xA9})
	require.ErrorContains(t, err, "no token is the byte 0xa9")

	// SmolLM2 has no tokens for bytes like these, and a constant must still be possible.
	v, err := NewVocabulary(tok, size, []int{0x04, 0xC0, 0xF1})
	require.NoError(t, err)
	text, _ := wander(t, rand.New(rand.NewPCG(1, 1)), v.Start(compile(t, "{\"const\": \"\\u0004\U00040000\"}")))
	require.Equal(t, `"\u0004\ud8c0\udc00"`, strings.TrimSpace(text))
}

// Each level of this value is in all the branches at once, and each of those leads to all of them again.
func TestNestingInManyBranchesIsGivenUp(t *testing.T) {
	v := newTestVocabulary(t, "")
	rivals := `{"anyOf": [` + numbered(100, `{"type": "array", "maxItems": %[2]d, "items": {"$ref": "#"}}`) + `]}`
	m, _ := after(t, v.Start(compile(t, rivals)), "[[")
	require.NoError(t, m.CheckLoad())
	m, _ = after(t, m, "[[", "[[", "[[")
	require.ErrorIs(t, m.CheckLoad(), untrusted.ErrLimit)

	// Values that follow one another do not add up.
	m, isAllowed := after(t, v.Start(compile(t, rivals)), strings.Split("[·"+strings.Repeat("[]·,·", 10)+"[]", "·")...)
	require.True(t, isAllowed)
	require.NoError(t, m.CheckLoad())
}

// At each level, the token "}," leads to all the later properties.
func TestLevelsDoNotKeepWhatWasTriedThere(t *testing.T) {
	tok, size := tokentest.New(t, "", []string{`{"a":{`, "},"}, nil)
	v, err := NewVocabulary(tok, size, tok.EndTokens())
	require.NoError(t, err)
	g := compile(t, `{"type": "object", "properties": {"a": {"$ref": "#"}, `+numbered(1000, `"%[1]d": true`)+`}}`)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}

	before := heap()
	m, isAllowed := after(t, v.Start(g), strings.Split(strings.Repeat(`{"a":{·"·a·"·:·`, 30)+"{", "·")...)
	require.True(t, isAllowed)
	require.Less(t, heap()-before, int64(3<<20))
	require.NoError(t, m.CheckLoad())
}
