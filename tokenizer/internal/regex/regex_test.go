package regex

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
)

// replaced returns text with # in place of each match.
func replaced(re *Regex, text string) string {
	var out strings.Builder
	done := 0
	for start, end := range re.All(text) {
		out.WriteString(text[done:start] + "#")
		done = end
	}
	return out.String() + text[done:]
}

func TestAgainstOniguruma(t *testing.T) {
	var cases []struct{ Pattern, Text, Replaced string }
	require.NoError(t, checkpoint.ReadJSON("testdata/cases.json", &cases))
	require.NotEmpty(t, cases)
	for _, c := range cases {
		re, err := Compile(c.Pattern)
		require.NoError(t, err)
		assert.Equal(t, c.Replaced, replaced(re, c.Text), "%#q in %+q", c.Pattern, c.Text)
	}
}

// A matcher that forgot its failures, within a search or from one to the next, would never finish these.
func TestLinearTime(t *testing.T) {
	text := strings.Repeat("a", 300_000)
	for pattern, want := range map[string]string{
		`(a+)+b`:          text,
		`(a|aa)*b`:        text,
		`a*a*a*a*(?!a)b`:  text,
		`a*b|a`:           strings.Repeat("#", len(text)),
		`(a+)+(?<!a)|aaa`: strings.Repeat("#", len(text)/3),
	} {
		re, err := Compile(pattern)
		require.NoError(t, err)
		require.True(t, want == replaced(re, text), pattern)
	}
}

func TestRefusals(t *testing.T) {
	for pattern, want := range map[string]string{
		`(a`:                      "missing closing )",
		`[a`:                      "ends too soon",
		`a\`:                      "it has `\\`",
		`\p{L}+|\h`:               "it has `\\h`",
		`[\w]`:                    "it has `\\w`",
		`(a)\1`:                   "it has `\\1`",
		`\xE9`:                    "it has `\\x`",
		`\p{Klingon}`:             "invalid character class",
		`\p{N}{1,3}+`:             "it has `{1,3}+`",
		`a{,3}`:                   "it has `{,`",
		`a{2}?`:                   "it has `{2}?`",
		`(?m).`:                   "it has `(?m)`",
		`(?>a)`:                   "it has `(?>`",
		`(?i:\p{Lu})`:             "it has `(?i:`",
		`[[:alpha:]]`:             "it has `[:`",
		`[]a]`:                    "class is empty",
		`[a-\s]`:                  "a range has a class",
		`(?=ab)`:                  "only one character",
		`(?=(a))`:                 "not one character",
		`(|a)*`:                   "can be empty",
		`(a(b?c){20})*`:           "a loop is past the limit",
		`(a{30}){30}`:             "limit of 500 instructions",
		`((a{999}){999}){999}`:    "invalid repeat count",
		strings.Repeat("[", 200):  "limit of 128 classes",
		strings.Repeat("(", 5000): "limit of 4096",
	} {
		_, err := Compile(pattern)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?i:'s|'t)| ?[^\s\p{L}&&[^a-c]]++|\s+(?!\S)|(?<=.)\d{1,3}?$`, "It's  a\n12 \xff你")
	f.Add(`(a+)+b|^(?![^\s\S])`, "aaaa")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := Compile(pattern)
		if err != nil {
			return
		}
		done := 0
		for start, end := range re.All(text) {
			require.True(t, done <= start && start <= end && end <= len(text))
			require.True(t, start < end || re.MatchesEmpty())
			done = end
		}
	})
}
