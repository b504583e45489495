package tokenizer

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/tokenizer/internal/regex"
)

// A finder yields the start and end of each match in text, in order.
type finder func(text string) iter.Seq2[int, int]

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
	isolated       = behavior{joins: func(_, _ bool) bool { return false }}
	contiguous     = behavior{joins: func(left, right bool) bool { return left == right }}
	mergedWithNext = behavior{joins: func(left, right bool) bool { return left && !right }}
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
		return mergedWithNext, nil
	}
	return behavior{}, fmt.Errorf("the behavior %q is not supported", name)
}

// cut is the splitter as a preTokenizer.
func (s splitter) cut(words []string, text string, _ bool) []string {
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
	for from, to := range s.find(text) {
		if end < from {
			addStretch(from, s.invert)
		}
		addStretch(to, !s.invert)
	}
	if end < len(text) {
		addStretch(len(text), s.invert)
	}
	finishWord()
	return words
}

// findEach matches single characters.
func findEach(matches func(rune) bool) finder {
	return func(text string) iter.Seq2[int, int] {
		return func(yield func(start, end int) bool) {
			for offset, r := range text {
				if matches(r) && !yield(offset, offset+utf8.RuneLen(r)) {
					return
				}
			}
		}
	}
}

// findLiteral matches a string, which is not empty.
func findLiteral(literal string) finder {
	return func(text string) iter.Seq2[int, int] {
		return func(yield func(start, end int) bool) {
			for end := 0; ; {
				gap := strings.Index(text[end:], literal)
				start := end + gap
				end = start + len(literal)
				if gap < 0 || !yield(start, end) {
					return
				}
			}
		}
	}
}

// A pattern is a literal string or a regular expression in Oniguruma's syntax.
type pattern struct {
	String, Regex string `json:",omitzero"`
}

func (p pattern) compile() (find finder, matchesEmpty bool, err error) {
	switch {
	case len(p.String) > longestToken:
		return nil, false, fmt.Errorf("a pattern has %d bytes, past the limit of %d", len(p.String), longestToken)
	case p.String != "":
		return findLiteral(p.String), false, nil
	case p.Regex == "":
		return nil, false, errors.New("a Split or a Replace has no pattern")
	}
	re, err := regex.Compile(p.Regex)
	if err != nil {
		return nil, false, err
	}
	return re.All, re.MatchesEmpty(), nil
}
