package grammar

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/tokentest"
)

var randomSchemas = flag.Int("schemas", 400, "how many random schemas to check against an independent validator")

// awkwardTokens cross the ends of lexemes, cut characters and escapes, or are longer than a string has room for.
var awkwardTokens = []string{
	`{"`, `":`, `": "`, `",`, `", "`, `"}`, `"]`, `}]`, `]}`, `}}`, `[[`, `[]`, `{}`, `""`, `a"`, `a":`, `b":[`, `1,`, `0}`,
	"true", "false", "null", "ull,", "12", "100", "999", "-1", ".5", "0.", "e5", ",\n  ", "\n}", "  ", "\n\n",
	"ab", "abc", " word", "longer than most", "é", "日本", "😀", "\xe6\x97", "\xa5\xe6", "\x98\x80\"", "\xed\xa0", "\xf0\x9f",
	`\n`, `\"`, `\\`, `\u`, `\u00`, `\ud83d`, `\ude00`, `\u0061`, "d8", "a\n", "a<", "</", "</p>", "p>", "-02-", "29",
	"<think>", "</think>", "</think>{", "x</th",
}

func newTestVocabulary(t *testing.T, template string, specials ...string) *Vocabulary {
	tok, size := tokentest.New(t, template, awkwardTokens, append(specials, "<|special|>"))
	const padding = 3 // Many models have more logits than tokens.
	v, err := NewVocabulary(tok, size+padding, tok.EndTokens())
	require.NoError(t, err)
	return v
}

// allowedBy returns the ids that Mask leaves, and checks that it leaves their logits alone.
func allowedBy(t *testing.T, m Matcher) []int {
	logits := make([]float32, len(m.walker.vocabulary.texts))
	for id := range logits {
		logits[id] = float32(id)
	}
	m.Mask(logits)
	var ids []int
	for id, logit := range logits {
		if logit == float32(id) {
			ids = append(ids, id)
		} else if logit != ruledOut {
			t.Fatalf("the logit of %d became %v", id, logit)
		}
	}
	return ids
}

// wander draws allowed tokens until it draws the end. On the way it checks that there is no dead end, and
// now and then that Mask agrees with Next.
func wander(t *testing.T, rng *rand.Rand, m Matcher) (text string, isFinished bool) {
	v := m.walker.vocabulary
	for step := range 300 {
		allowed := allowedBy(t, m)
		require.NotEmpty(t, allowed, "a dead end after %q", text)
		if rng.IntN(8) == 0 {
			var byNext []int
			for id := range v.texts {
				if _, ok := m.Next(id); ok {
					byNext = append(byNext, id)
				}
			}
			require.Equal(t, byNext, allowed, "after %q", text)
		}

		// The longer the text, the harder this looks for a token that closes something.
		id := allowed[rng.IntN(len(allowed))]
		for tries := step * rng.IntN(8); tries > 0 && v.texts[id] != "" && !strings.ContainsAny(v.texts[id], `"]}>`); tries-- {
			id = allowed[rng.IntN(len(allowed))]
		}
		var ok bool
		m, ok = m.Next(id)
		require.True(t, ok, "%q after %q", v.texts[id], text)
		if id == v.endTokens[0] {
			return text, true
		}
		text += v.texts[id]
	}
	return text, false
}

type object = map[string]any

// A schemaMaker draws schemas from few names and numbers, so that their parts often meet.
type schemaMaker struct{ *rand.Rand }

func pick[T any](m schemaMaker, options ...T) T { return options[m.IntN(len(options))] }

func (m schemaMaker) name() string { return pick(m, "a", "b", "ab", "", "é\n", `"`) }

func (m schemaMaker) value() any {
	return pick[any](m, nil, true, false, 0, 1, 12, -1, 0.5, "", "a", "ab", "日本", "2024-02-29", "\x00\U000E0100",
		[]any{}, []any{1, "a"}, object{}, object{"a": 1}, object{"a": []any{nil}, "b": "a"})
}

func (m schemaMaker) list(depth int) []any {
	schemas := make([]any, 1+m.IntN(3))
	for i := range schemas {
		schemas[i] = m.schema(depth - 1)
	}
	return schemas
}

func (m schemaMaker) schema(depth int) any {
	if depth == 0 {
		return pick[any](m, true, false, object{"type": "integer"}, object{"const": m.value()}, object{"type": "string"},
			object{"$ref": pick(m, "#", "#/$defs/x")})
	}
	s := object{}
	maybe := func(key string, value any) {
		if m.IntN(3) == 0 {
			s[key] = value
		}
	}
	for range pick(m, 1, 1, 2) {
		switch m.IntN(10) {
		case 0:
			s["type"] = "string"
			maybe("minLength", m.IntN(4))
			maybe("maxLength", m.IntN(6))
		case 1:
			s["type"] = pick(m, "integer", "number")
			for _, key := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} {
				maybe(key, pick[any](m, 0, 1, -1, 12, 0.5, -0.25, 99.99, 100, -1000, 1e-7, 1e25))
			}
		case 2, 3:
			s["type"] = "array"
			maybe("items", m.schema(depth-1))
			maybe("prefixItems", m.list(depth))
			maybe("minItems", m.IntN(4))
			maybe("maxItems", m.IntN(5))
		case 4, 5:
			s["type"] = "object"
			s["properties"] = object{m.name(): m.schema(depth - 1), m.name(): m.schema(depth - 1)}
			maybe("required", []string{m.name()})
			maybe("additionalProperties", m.schema(depth-1))
		case 6:
			s["enum"] = []any{m.value(), m.value(), m.value()}
		case 7, 8:
			s[pick(m, "anyOf", "anyOf", "oneOf", "allOf")] = m.list(depth)
		case 9:
			s["type"] = []string{pick(m, "null", "boolean", "array"), pick(m, "string", "number", "object")}
			maybe("format", pick(m, "date", "time", "date-time", "uuid"))
		}
	}
	return s
}

func validatorOf(t *testing.T, schemaJSON []byte) func(text string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(schemaJSON)))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	require.NoError(t, compiler.AddResource("urn:test", document))
	compiled, err := compiler.Compile("urn:test")
	require.NoError(t, err)
	return func(text string) error {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return compiled.Validate(value)
	}
}

func TestRandomWalksMeetRandomSchemas(t *testing.T) {
	v := newTestVocabulary(t, "")
	var compiled, finished int
	for seed := range *randomSchemas {
		m := schemaMaker{rand.New(rand.NewPCG(uint64(seed), 0))}
		root := m.schema(3).(object)
		root["$defs"] = object{"x": m.schema(2)}
		schemaJSON, err := json.Marshal(root)
		require.NoError(t, err)
		g, err := Compile(schemaJSON)
		if err != nil && !strings.Contains(err.Error(), "no value meets it") {
			require.Regexp(t, `oneOf|back to itself|together with minLength`, err.Error(), "%s", schemaJSON)
			continue
		}

		// Each scalar has one spelling, so the grammar must take it just where the validator does.
		validate := validatorOf(t, schemaJSON)
		for range 10 {
			value := m.value()
			text, err := json.Marshal(value)
			require.NoError(t, err)
			isValid := validate(string(text)) == nil
			if _, isObject := value.(object); g == nil || !isObject && !strings.Contains(string(text), `\u`) {
				require.Equal(t, isValid, g != nil && g.Matches(text), "%s for %s", text, schemaJSON)
			}
		}
		if g == nil {
			continue
		}

		compiled++
		for range 3 {
			text, isFinished := wander(t, m.Rand, v.Start(g))
			if isFinished {
				finished++
				require.True(t, utf8.ValidString(text), "%q", text)
				require.NoError(t, validate(text), "%q for %s", text, schemaJSON)
			}
		}
	}
	t.Logf("%d schemas compiled, and %d walks finished", compiled, finished)
	require.Greater(t, compiled, *randomSchemas/2)
	require.Greater(t, finished, 3*compiled*9/10)
}
