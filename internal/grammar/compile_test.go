package grammar

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

func compile(t *testing.T, schemaJSON string) *Grammar {
	g, err := Compile([]byte(schemaJSON))
	require.NoError(t, err)
	return g
}

// pydanticSchema has the traits of pydantic's schemas.
const pydanticSchema = `{"$defs": {
	"Cat": {"properties": {"kind": {"const": "cat", "title": "Kind", "type": "string"}}, "required": ["kind"], "type": "object"},
	"Dog": {"properties": {"kind": {"const": "dog", "type": "string"}, "age": {"default": 1, "minimum": 0, "type": "integer"}},
		"required": ["kind"], "type": "object"},
	"Mood": {"enum": ["calm", "cross"], "title": "Mood", "type": "string"}},
	"properties": {
		"pet": {"discriminator": {"propertyName": "kind"}, "oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}]},
		"mood": {"$ref": "#/$defs/Mood", "default": "calm", "description": "How it feels."},
		"at": {"maxItems": 2, "minItems": 2, "prefixItems": [{"type": "number"}, {"type": "string"}], "type": "array"},
		"scores": {"additionalProperties": {"type": "integer"}, "type": "object"},
		"friend": {"anyOf": [{"$ref": "#"}, {"type": "null"}], "default": null}},
	"required": ["pet"], "title": "Owner", "type": "object"}`

// goSchema has the traits of the schemas that invopop/jsonschema makes from Go's structs.
const goSchema = `{"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": "https://example.com/main/event",
	"$ref": "#/$defs/Event", "$defs": {"Event": {"type": "object", "additionalProperties": false, "required": ["when"],
	"properties": {"when": {"type": "string", "format": "date-time"}, "extra": true,
		"data": {"type": "string", "contentEncoding": "base64"}}}}}`

func TestWhatSchemasMatch(t *testing.T) {
	for _, c := range []struct {
		schema       string
		takes, drops []string
	}{
		{
			schema: `{}`,
			takes:  []string{`-0.5E+10`, `{"a":[1,{}],"":null}`, "{\n\t\"a\": [\n    true\n  ]\n}", `[ ]`, `"\ud83d\ude00\/"`},
			drops: []string{``, `01`, `1.`, `1e999`, `[1,]`, `{"a":1,}`, `[1 ,2]`, "[\n\n1]", `[  1]`, `1 `, "\"\n\"", `"\x"`,
				`"\ud83d"`, `"\ude00"`, "\"\xed\xa0\x80\"", "\"\xc0\x80\"", "\"\xf4\x90\x80\x80\"", "\"\xe6\x97\"",
				strings.Repeat("1", 21), "[\n" + strings.Repeat(" ", 65) + "]"},
		},
		{
			schema: pydanticSchema,
			takes: []string{`{"pet": {"kind": "cat"}}`, `{"pet": {"kind": "dog", "age": 3}, "at": [1.5, "a"], "friend": null}`,
				`{"pet": {"kind": "dog"}, "mood": "cross", "scores": {"a": 1, "b": 2}, "friend": {"pet": {"kind": "cat"}}}`},
			drops: []string{`{}`, `{"pet": {"kind": "cat", "age": 3}}`, `{"pet": {"kind": "cat"}, "at": [1]}`,
				`{"mood": "calm", "pet": {"kind": "cat"}}`, `{"pet": {"kind": "cat"}, "other": 1}`},
		},
		{
			schema: goSchema,
			takes:  []string{`{"when": "2024-02-29T23:59:59.5+01:00", "extra": [{}]}`},
			drops:  []string{`{"when": "2024-02-29"}`, `{"extra": 1}`},
		},
		{
			schema: `{"properties": {"ab": {"const": 1}, "\n": false}, "additionalProperties": {"type": "string"}}`,
			takes:  []string{`{"ab": 1, "a": "", "abc": "", "\t": "", "x\u0061": ""}`},
			drops:  []string{`{"ab": ""}`, `{"ab": 1, "ab": ""}`, `{"a\u0062": ""}`, `{"\n": ""}`},
		},
		{
			schema: `{"type": "string", "minLength": 2, "maxLength": 2}`,
			takes:  []string{`"日😀"`, `"\ud83d\ude00\n"`},
			drops:  []string{`"😀"`, `"\ud83d\ude00"`, `"abc"`},
		},
		{
			schema: `{"type": ["integer", "array"], "enum": [1.0, 2.5, "a", [{"b": 1e2}]]}`,
			takes:  []string{`1`, `[ {"b":100} ]`},
			drops:  []string{`2.5`, `"a"`, `[]`, `[{}]`},
		},
		{
			schema: `{"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}`,
			takes:  []string{`0.00000000000000000001`, `0.9999999999999998`},
			drops:  []string{`0`, `0.0`, `1`, `0.99999999999999999`}, // The last is 1 as a float64.
		},
		{
			schema: `{"type": "integer", "minimum": -9223372036854775808, "exclusiveMaximum": 9223372036854775808}`,
			takes:  []string{`-9223372036854775808`, `9223372036854775807`},
			drops:  []string{`-9223372036854775809`, `9223372036854775808`},
		},
		{
			schema: `{"$ref": "#/$defs/a~1b%20c/0", "$defs": {"a/b c": [{"type": "null"}], "unused": {"pattern": "x"}}}`,
			takes:  []string{`null`},
			drops:  []string{`1`},
		},
	} {
		g := compile(t, c.schema)
		for _, text := range c.takes {
			assert.True(t, g.Matches([]byte(text)), "%q for %s", text, c.schema)
		}
		for _, text := range c.drops {
			assert.False(t, g.Matches([]byte(text)), "%q for %s", text, c.schema)
		}
	}
}

func TestBoundsAreExact(t *testing.T) {
	bounds := []string{"-101", "-9.95", "-0.5", "0", "0.05", "1", "10", "99.9"}
	for i, high := range bounds {
		for _, low := range bounds[:i+1] {
			g := compile(t, `{"type": "number", "minimum": `+low+`, "maximum": `+high+`}`)
			least, _ := new(big.Rat).SetString(low)
			most, _ := new(big.Rat).SetString(high)
			for _, near := range bounds {
				for hundredths := int64(-6); hundredths <= 6; hundredths++ {
					x, _ := new(big.Rat).SetString(near)
					x.Add(x, big.NewRat(hundredths, 100))
					isWithin := x.Cmp(least) >= 0 && x.Cmp(most) <= 0
					shortest, _ := x.FloatPrec()
					for _, text := range []string{x.FloatString(shortest), x.FloatString(3)} {
						require.Equal(t, isWithin, g.Matches([]byte(text)), "%s from %s to %s", text, low, high)
					}
				}
			}
		}
	}
}

func TestDatesAreThoseOfTheCalendar(t *testing.T) {
	for _, year := range []int{4, 1900, 2000, 2023, 2024} {
		for month := range 14 {
			for _, day := range []int{0, 1, 28, 29, 30, 31, 32} {
				text := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
				_, err := time.Parse(time.DateOnly, text)
				require.Equal(t, err == nil, date.Matches([]byte(text)), text)
			}
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for schemaJSON, want := range map[string]string{
		`{"properties": {"a/b": {"pattern": "x"}}}`: `"pattern" at "#/properties/a~1b" is a keyword that cannot be enforced`,
		`{"anyOf": [true, {"not": {}}]}`:            `"not" at "#/anyOf/1" is a keyword`,
		`{"uniqueItems": true}`:                     `"uniqueItems" at "#" is a keyword`,
		`{"items": {"$id": "x"}}`:                   `"$id" at "#/items" is a keyword`,
		`{"format": "email"}`:                       `is "email", and only these can be enforced: date, date-time, time, uuid`,
		`{"format": "date", "maxLength": 12}`:       `"format" at "#" cannot be enforced together with`,
		`{"type": "dict"}`:                          `"type" at "#" must name some of array, boolean`,
		`{"items": [{}]}`:                           `"items" at "#" must be a schema`,
		`{"minItems": -1}`:                          `"minItems" at "#" must be a whole number`,
		`{"exclusiveMinimum": true}`:                `must be a number`,
		`{"const": 1e-999999999}`:                   `within the range of a float64`,
		`{"required": [1]}`:                         `"0" at "#/required" must be a string`,
		`{"type": "null", "type": "string"}`:        `"type" at "#" is given twice`,
		`{"$ref": "https://example.com/a#"}`:        `points to nothing within the schema`,
		`{"anyOf": [{"$ref": "#"}, true]}`:          `leads back to itself`,
		`{"type": `:                                 `unexpected end`,
		`[]`:                                        `must be an object or a boolean`,

		`{"oneOf": [{"type": "number"}, {"type": "integer"}]}`:                      `"oneOf" at "#" cannot be enforced`,
		`{"type": "integer", "minimum": 0.2, "maximum": 0.8}`:                       `no value meets it`,
		`{"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}`: `no value meets it`,
	} {
		_, err := Compile([]byte(schemaJSON))
		assert.ErrorContains(t, err, want)
	}
}

// numbered joins count copies of format, in which %[1]d is the copy's number and %[2]d the next one's.
func numbered(count int, format string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format+"%.0[3]s", i, i+1, "")
	}
	return strings.Join(parts, ",")
}

func TestSchemasPastTheLimits(t *testing.T) {
	doubling := numbered(60, `"%[1]d": {"anyOf": [{"$ref": "#/$defs/%[2]d"}, {"$ref": "#/$defs/%[2]d"}]}`)
	for name, schemaJSON := range map[string]string{
		"bytes":    `{"title": "` + strings.Repeat("x", maxSchemaBytes) + `"}`,
		"nesting":  strings.Repeat(`{"items": `, 101) + "true" + strings.Repeat("}", 101),
		"values":   `{"enum": [0` + strings.Repeat(",0", maxValues) + `]}`,
		"rivals":   `{"anyOf": [` + numbered(maxRivals+1, `{"type": "string", "maxLength": %[1]d}`) + `]}`,
		"doubling": `{"$ref": "#/$defs/0", "$defs": {` + doubling + `, "60": true}}`,
		"product":  `{"allOf": [` + numbered(60, `{"anyOf": [{"required": ["a%[1]d"]}, {"required": ["b%[1]d"]}]}`) + `]}`,
		"pairs":    `{"oneOf": [` + numbered(2000, `{"const": %[1]d}`) + `]}`,
	} {
		_, err := Compile([]byte(schemaJSON))
		assert.ErrorIs(t, err, untrusted.ErrLimit, name)
	}
}

// These are as large as OpenAI allows, or larger.
func TestLargeSchemasAreWithinTheLimits(t *testing.T) {
	compile(t, `{"properties": {`+numbered(5000, `"%[1]d": {"anyOf": [{"type": "string"}, {"type": "null"}]}`)+`}}`)
	compile(t, `{"enum": [`+numbered(10_000, `"value %[1]d"`)+`]}`)
	compile(t, `{"oneOf": [`+numbered(40, `{"type": "object", "required": ["kind"], "additionalProperties": false,
		"properties": {"kind": {"const": %[1]d}, "a": {"type": "string"}, "b%[1]d": {"type": "number"}}}`)+`]}`)
}

func TestNestedUnionsDoNotMultiplyThreads(t *testing.T) {
	g := compile(t, `{"type": "array", "anyOf": [`+numbered(3, `{"items": {"$ref": "#"}, "maxItems": %[2]d}`)+`]}`)
	var stepper stepper
	s := start(g)
	for _, b := range []byte(strings.Repeat("[", 200) + strings.Repeat("]", 200)) {
		s = stepper.step(nil, s.threads, b)
		require.Less(t, len(s.threads), 10)
	}
	require.True(t, s.isComplete)
}

// Runes from all over Unicode are tried as they are, and as escapes.
func TestAnyUnicodeTextIsPossible(t *testing.T) {
	var runes []rune
	for r := rune(0); r <= 0x10FFFF; r += 1 + r/0x800 {
		runes = append(runes, r)
	}
	text := string(append(runes, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF))
	raw, err := json.Marshal(text)
	require.NoError(t, err)
	escaped := []byte(`"`)
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped = fmt.Appendf(escaped, `\u%04X`, unit)
	}
	exact := compile(t, fmt.Sprintf(`{"minLength": %[1]d, "maxLength": %[1]d}`, len([]rune(text))))
	require.True(t, exact.Matches(raw))
	require.True(t, exact.Matches(append(escaped, '"')))

	var back string
	require.NoError(t, json.Unmarshal([]byte(quote(text)), &back))
	require.Equal(t, text, back)
	require.True(t, IsSpellable(quote(text)))
}
