package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A finder returns the start and end of each match in text, in order.
type finder func(text string) [][]int

// A splitter cuts text at the edges of the matches of a pattern.
type splitter struct {
	find     finder
	behavior behavior
	invert   bool // what lies between the matches counts as matched, and the matches do not
}

// A behavior says what becomes of the stretches of a text, each of which is a match or lies between two.
type behavior struct {
	dropsMatches bool
	joins        func(leftMatches, rightMatches bool) bool // whether two neighbours stay in one word
}

var (
	isolated   = behavior{joins: func(_, _ bool) bool { return false }}
	contiguous = behavior{joins: func(left, right bool) bool { return left == right }}
)

func behaviorNamed(name string) (behavior, error) {
	switch name {
	case "Isolated":
		return isolated, nil
	case "Contiguous":
		return contiguous, nil
	case "Removed":
		return behavior{joins: isolated.joins, dropsMatches: true}, nil
	case "MergedWithPrevious":
		return behavior{joins: func(left, right bool) bool { return !left && right }}, nil
	case "MergedWithNext":
		return behavior{joins: func(left, right bool) bool { return left && !right }}, nil
	}
	return behavior{}, fmt.Errorf("the behavior %q is not supported", name)
}

// cut is the splitter as a preTokenizer.
func (s splitter) cut(words []string, text string) []string {
	start, end := 0, 0 // the word so far
	lastMatches := false
	finishWord := func() {
		dropped := s.behavior.dropsMatches && lastMatches
		if start < end && !dropped {
			words = append(words, text[start:end])
		}
		start = end
	}
	addStretch := func(to int, matches bool) {
		if !s.behavior.joins(lastMatches, matches) {
			finishWord()
		}
		end, lastMatches = to, matches
	}
	for _, match := range s.find(text) {
		if end < match[0] {
			addStretch(match[0], s.invert)
		}
		addStretch(match[1], !s.invert)
	}
	if end < len(text) {
		addStretch(len(text), s.invert)
	}
	finishWord()
	return words
}

// findEach matches single characters.
func findEach(matches func(rune) bool) finder {
	return func(text string) [][]int {
		var found [][]int
		for offset, r := range text {
			if matches(r) {
				found = append(found, []int{offset, offset + utf8.RuneLen(r)})
			}
		}
		return found
	}
}

// A pattern is a literal string or a regular expression in Oniguruma's syntax.
type pattern struct {
	String, Regex string
}

// syntaxElement matches one element of a regular expression. Its group matches those that Oniguruma and
// regexp2 read differently: some escapes and counts, the flag m, and intersected or nested classes.
var syntaxElement = regexp.MustCompile(
	`(?s)(\\[hHwWbB]|\{,|\}\+|\(\?[a-z-]*m|\[(?:[^\]\\]|\\.)*?(?:\[|&&|\\[hHwW]))` +
		`|\\[pPx]\{[^}]*\}|\[(?:[^\]\\]|\\.)*\]|\\.|.`)

func (p pattern) compile() (finder, error) {
	if p.String != "" {
		return findRegex(regexp2.Escape(p.String))
	}
	if p.Regex == "" {
		return nil, errors.New("a Split has no pattern")
	}
	for _, element := range syntaxElement.FindAllStringSubmatch(p.Regex, -1) {
		if element[1] != "" {
			return nil, fmt.Errorf("%#q in the pattern %#q is not supported", element[1], p.Regex)
		}
	}
	return findRegex(p.Regex)
}

// findRegex uses regexp2 because the published patterns look ahead, which package regexp cannot.
func findRegex(expression string) (finder, error) {
	re, err := regexp2.Compile(expression, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("the pattern %#q is not supported: %w", expression, err)
	}
	return func(text string) [][]int {
		// A search fails only at a limit on its time or its stack, and it has neither.
		found, _ := re.FindAllStringIndex(text, -1)
		return found
	}, nil
}
