package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/internal/test/tokentest"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tokenizer"
)

var vocabularyPath = flag.String("vocabulary", "", "a tokenizer for the benchmarks of schemas, in place of a random one")

const schemaVocabulary = 250_000

// randomTokens has words in three scripts, numbers, parts of characters, and runs of punctuation and white space.
// Thousands of them are not plain text, as 8,000 of Qwen3.5's are not.
func randomTokens() []string {
	random := rand.New(rand.NewPCG(1, 1))
	var tokens []string
	isTaken := map[string]bool{}
	add := func(count int, start string, longest int, alphabet []string) {
		for goal := len(tokens) + count; len(tokens) < goal; {
			token := start
			for range 1 + random.IntN(longest) {
				token += alphabet[random.IntN(len(alphabet))]
			}
			if len(token) > 1 && !isTaken[token] {
				isTaken[token] = true
				tokens = append(tokens, token)
			}
		}
	}
	letters := func(text string) []string { return strings.Split(text, "") }
	add(1000, "", 3, letters("0123456789"))
	add(400, "", 12, letters("    \t\n"))
	add(8000, "", 5, letters(`""\<>[]{}():,,;.=/' `+"\n"))
	add(2000, "", 4, []string{"\xe6", "\xe7", "\xf0\x9f", "\x80", "\x97", "\x98", "\xa5", "\xb8", "\xbf"})
	add(50_000, "", 5, letters("的一是不了人我在有他这为之大来以个中上们到说国和地也子时道出而要于就下得可你年生"))
	add(30_000, " ", 8, letters("абвгдежзиклмнопрстуя"))
	add(70_000, "", 9, letters("abcdefghiklmnoprstuvwy"))
	add(schemaVocabulary-len(tokens)-257, " ", 10, letters("abcdefghiklmnoprstuvwy"))
	return tokens
}

// A schemaCase is a schema and a value that meets it.
type schemaCase struct{ name, schema, value string }

func schemaCases() []schemaCase {
	const prose = `The \"state\" has a fixed size, so a step costs the same at any length.\n每一步的代价都一样 😀`
	const order = `{
  "id": "123e4567-e89b-12d3-a456-426614174000",
  "note": "` + prose + `",
  "items": [{"name": "green tea", "count": 2, "price": 3.5}, {"name": "rice", "count": 12, "price": 0.99}],
  "state": "paid",
  "gift": null
}`
	numbered := func(count int, format string) string {
		parts := make([]string, count)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, ", ")
	}
	return []schemaCase{
		{name: "any", schema: `{}`, value: order},
		{name: "string", schema: `{"type": "string", "maxLength": 90}`, value: `"` + prose + `"`},
		{name: "order", value: order, schema: `{"type": "object", "required": ["id", "items", "state"], "properties": {
			"id": {"type": "string", "format": "uuid"},
			"note": {"type": "string"},
			"items": {"type": "array", "items": {"type": "object", "properties": {
				"name": {"type": "string", "maxLength": 12},
				"count": {"type": "integer", "minimum": 1},
				"price": {"type": "number", "exclusiveMinimum": 0}}}},
			"state": {"enum": ["new", "paid", "sent"]},
			"gift": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}}`},
		{
			name:   "500-properties",
			schema: `{"type": "object", "properties": {` + numbered(500, `"key%d": {"type": "string"}`) + `}}`,
			value:  `{` + numbered(10, `"key%d": "green tea"`) + `}`,
		},
		{
			name: "100-branches",
			schema: `{"type": "array", "items": {"anyOf": [` + numbered(100,
				`{"type": "object", "properties": {"note": {"type": "string"}, "kind": {"const": "kind%d"}}}`) + `]}}`,
			value: `[` + numbered(4, `{"note": "green tea", "kind": "kind%d"}`) + `]`,
		},
	}
}

// eachSchema runs a benchmark for each case. Its answer compiles the schema anew, and masks the logits before each
// token of the value, so that it meets every state for the first time.
func eachSchema(b *testing.B, benchmark func(b *testing.B, answer func(), tokens int)) {
	var tok *tokenizer.Tokenizer
	var err error
	if *vocabularyPath == "" {
		tok, _ = tokentest.New(b, "", randomTokens(), nil)
	} else {
		tok, err = tokenizer.Load(*vocabularyPath)
		must(b, err)
	}
	vocabulary, err := grammar.NewVocabulary(tok, schemaVocabulary, tok.EndTokens())
	must(b, err)
	idOf := map[string]int{}
	for id := range schemaVocabulary {
		idOf[string(tok.TokenBytes(id))] = id
	}
	logits := make([]float32, schemaVocabulary)

	for _, c := range schemaCases() {
		ids := longestFirst(c.value, idOf)
		b.Run(c.name, func(b *testing.B) {
			answer := func() {
				g, err := grammar.Compile([]byte(c.schema))
				must(b, err)
				matcher := vocabulary.Start(g)
				for _, id := range ids {
					matcher.Mask(logits)
					var isAllowed bool
					matcher, isAllowed = matcher.Next(id)
					if !isAllowed {
						b.Fatalf("%q is ruled out", tok.TokenBytes(id))
					}
				}
			}
			benchmark(b, answer, len(ids))
		})
	}
}

// longestFirst cuts text into tokens without the help of merges, which a random vocabulary lacks.
func longestFirst(text string, idOf map[string]int) (ids []int) {
	for end := len(text); text != ""; end-- {
		if id, isToken := idOf[text[:end]]; isToken {
			ids = append(ids, id)
			text = text[end:]
			end = len(text) + 1
		}
	}
	return ids
}

// BenchmarkSchemaStep divides the time that a schema takes for each token by the time of a step with Int8.
func BenchmarkSchemaStep(b *testing.B) {
	l := loadLanguage(b, qwenFolder(b), nn.Int8, 1)
	step := l.stepping(100, 0)
	eachSchema(b, func(b *testing.B, answer func(), tokens int) {
		compare(b, step.repeated(tokens).beside(answer), step)
	})
}

// BenchmarkSchemaMask needs no model.
func BenchmarkSchemaMask(b *testing.B) {
	eachSchema(b, func(b *testing.B, answer func(), tokens int) {
		for b.Loop() {
			answer()
		}
		b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*tokens), "µs/token")
	})
}
