package jinja

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// userSource is the source of all the text in the tests' variables.
const userSource = 7

// A pythonCase is a template and what Python's Jinja renders, or nil if that fails. testdata/cases.py makes them.
type pythonCase struct {
	Template string
	Output   *string
}

func pythonCases(t testing.TB) (cases []pythonCase, variables map[string]Value) {
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &cases))
	require.NotEmpty(t, cases)
	data, err = os.ReadFile("testdata/variables.json")
	require.NoError(t, err)
	return cases, variablesOf(t, string(data))
}

func variablesOf(t testing.TB, object string) map[string]Value {
	value, err := FromJSON([]byte(object), userSource)
	require.NoError(t, err)
	variables := map[string]Value{}
	for i, key := range value.(*Dict).keys {
		variables[key.(Text).text] = value.(*Dict).values[i]
	}
	return variables
}

func render(source string, variables map[string]Value) (Text, error) {
	template, err := Parse(source)
	if err != nil {
		return Text{}, err
	}
	return template.Render(variables, 0)
}

func TestAgainstPython(t *testing.T) {
	cases, variables := pythonCases(t)
	for _, c := range cases {
		text, err := render(c.Template, variables)
		if c.Output == nil {
			assert.Error(t, err, c.Template)
		} else if assert.NoError(t, err, c.Template) {
			assert.Equal(t, *c.Output, text.String(), c.Template)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for source, want := range map[string]string{
		"\n{% if 0 %}\n{% elif a.b %}{% endif %}": `line 3: "a" is undefined`,
		"{{ raise_exception('No ' ~ 'roles.') }}": "line 1: No roles.",
		"a\r\n{{ 1 + }}":                `line 2: expected an expression, but found "}}"`,
		"{% include 'a' %}":             `the tag "include" in this place is not supported`,
		"{{ 'a' | urlize }}":            "the filter urlize is not supported",
		"{{ 1 is filter }}":             "the test filter is not supported",
		"{{ 'a'.swapcase() }}":          "swapcase is not supported",
		"{{ '{:,}'.format(1) }}":        `the format "{:,}" is not supported`,
		"{{ strftime_now('%U') }}":      `the directive "%U" of strftime_now is not supported`,
		`{{ '\N{BULLET}' }}`:            `the escape \N is not supported`,
		"{{ [1] | select }}":            "printing a value of type generator is not supported",
		"{{ 2 ** 64 }}":                 "an integer of more than 64 bits is not supported",
		"{{ 9223372036854775807 + 1 }}": "an integer of more than 64 bits is not supported",
		"{{ (1).real }}":                "the attribute real of a value of type int is not supported",
	} {
		_, err := render(source, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestStrftime(t *testing.T) {
	moment := time.Date(2025, time.March, 4, 15, 6, 7, 0, time.UTC)
	text := newRenderer(nil, newBudget(0)).strftime(own("%Y-%m-%d, %A %-d %b 2006 %I:%M:%S %p %j"), moment)
	require.Equal(t, "2025-03-04, Tuesday 4 Mar 2006 03:06:07 PM 063", text.String())
}

// bracketed returns a text with each of its spans in brackets.
func bracketed(text Text) string {
	var shown strings.Builder
	for piece, source := range text.pieces() {
		if source == userSource {
			piece = "«" + piece + "»"
		}
		shown.WriteString(piece)
	}
	return shown.String()
}

func TestTextsKeepTheirSource(t *testing.T) {
	variables := variablesOf(t, `{"u": " a<b ", "f": "<%s{}>", "d": {"k": "\"é"}}`)
	for expression, want := range map[string]string{
		"'[' + u ~ ']'":                    "[« a<b »]",
		"('x' ~ u ~ 'y')[2:] | trim":       "«a<b »y",
		"(u ~ 'x')[::-1]":                  "x« b<a »",
		"u.split('<') | join('>')":         "« a»>«b »",
		"u.replace('a', 'x') * 2":          "« »x«<b  »x«<b »",
		"u | list | first":                 "« »",
		"('x' ~ u) | upper":                "X« A<B »",
		"('x' ~ d.k) | upper":              `«X"É»`,
		"d":                                `{'«k»': '«"é»'}`,
		"d | tojson(ensure_ascii=true)":    `{"«k»": "«\"\u00e9»"}`,
		"dict(**d) | dictsort | first":     `('«k»', '«"é»')`,
		"u | e":                            "« a&lt;b »",
		"'%s.' % u":                        "« a<b ».",
		"f % 1 ~ f.format(2)":              "«<»1«{}><%s»2«>»",
		"'x'.center(3, u[2])":              "«<»x«<»",
		"strftime_now(u)":                  "« a<b »",
		"[1] | tojson(indent=u[2]) | trim": "[\n«<»1\n]",
	} {
		text, err := render("{% macro m() %}{{ "+expression+" }}{% endmacro %}{{ m() }}", variables)
		require.NoError(t, err, expression)
		assert.Equal(t, want, bracketed(text), expression)
	}
}

func TestAccumulatingIsNotQuadratic(t *testing.T) {
	variables := variablesOf(t, `{"u": "0123456789"}`)
	for source, want := range map[string]string{
		repeated("''", "ns.x ~ u", 20_000):   "200000",
		repeated("[]", "ns.x + [u]", 20_000): "20000",
	} {
		text, err := render(source+"{{ ns.x | length }}", variables)
		require.NoError(t, err)
		require.Equal(t, want, text.String())
	}
}

func TestAccumulatingLeavesEarlierSpansAlone(t *testing.T) {
	const source = "{% set a = '.' * 300 ~ u %}{% set b = a ~ u %}{{ a }}!{{ b }}"
	text, err := render(source, variablesOf(t, `{"u": "x"}`))
	require.NoError(t, err)
	require.Equal(t, "«x»!«xx»", strings.ReplaceAll(bracketed(text), ".", ""))
}

// FuzzRender looks for a template that panics, or that leaves spans which do not fit the text.
func FuzzRender(f *testing.F) {
	cases, variables := pythonCases(f)
	for _, c := range cases {
		f.Add(c.Template)
	}
	f.Fuzz(func(t *testing.T, source string) {
		text, _ := render(source, variables)
		done := 0
		for _, span := range text.Spans() {
			require.True(t, done <= span.Start && span.Start < span.End && span.End <= len(text.text), "%+v", text)
			done = span.End
		}
	})
}
