package tokenizer

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ardanlabs/jinja"
)

// This file makes up for the ways in which the template engine differs from Python's Jinja.

func compileTemplate(source string) (*jinja.Template, error) {
	// Python's Jinja reads every kind of line ending as \n, and drops the last one.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	source = strings.TrimSuffix(source, "\n")
	for _, found := range tag.FindAllString(source, -1) {
		if misread.MatchString(found) {
			return nil, fmt.Errorf("the tag %s is not supported", found)
		}
	}
	return jinja.Compile(separateTags(source))
}

// misread matches the tags that the engine would render wrongly with no error: a raw block, a + that
// keeps white space, and a string that escapes a character by its code.
var misread = regexp.MustCompile(`(?s)^\{%-?\s*raw\b|^\{.\+|\+%\}$|^\{[{%].*[^\\]\\[uUx]`)

// tag matches a comment, an expression or a statement. The last two can hold quoted strings.
var tag = regexp.MustCompile(`(?s)\{#.*?#\}|\{[{%](?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^'"])*?[%}]\}`)

// separateTags puts text that renders as nothing before each tag that follows no text. The engine trims
// the white space of the text nearest to a tag even across other tags, and so would lose the newline
// in "{% if a %}{{ b }}\n".
func separateTags(source string) string {
	const nothing = " {#- -#} "
	var separated strings.Builder
	end := 0
	for _, match := range tag.FindAllStringIndex(source, -1) {
		if match[0] == end {
			separated.WriteString(nothing)
		}
		separated.WriteString(source[end:match[1]])
		end = match[1]
	}
	separated.WriteString(source[end:])
	return separated.String()
}

// runTemplate reports the engine's panics, such as that of a string repeated -1 times, as errors.
func runTemplate(template *jinja.Template, variables map[string]any) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return template.Render(variables)
}
