package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/rangetable"
)

// A preTokenizer cuts a piece of text into words, which it appends. Tokens never span two words.
// The first of several steps is told whether the piece opens the whole text.
type preTokenizer func(words []string, piece string, opensText bool) []string

// preTokenize passes text through the steps, each of which cuts the words of the one before.
func preTokenize(steps []preTokenizer, text string, opensText bool) []string {
	if text == "" {
		return nil
	}
	pieces := []string{text}
	for _, step := range steps {
		words := make([]string, 0, len(pieces))
		for _, piece := range pieces {
			words = step(words, piece, opensText)
		}
		pieces = words
	}
	return pieces
}

// newPreTokenizer returns the steps that tokenizer.json's pre_tokenizer describes.
func newPreTokenizer(components sequence) ([]preTokenizer, error) {
	if components.count("ByteLevel")+components.count("Metaspace") > 1 {
		return nil, errors.New("the pre_tokenizer may have only one ByteLevel or Metaspace step")
	}
	var steps []preTokenizer
	for i, step := range components {
		var cut preTokenizer
		var err error
		switch step.Type {
		case "ByteLevel":
			cut, err = byteLevel(step)
		case "Metaspace":
			var m metaspace
			m, err = newMetaspace(step)
			cut = m.cut
			if m.scheme == prependFirst && i > 0 {
				err = errors.New(`a Metaspace with the prepend_scheme "first" is supported only as the first step`)
			}
		case "Split":
			cut, err = newSplit(step)
		case "Digits":
			cut = digits(step)
		case "Punctuation":
			cut, err = punctuation(step)
		default:
			err = fmt.Errorf("the pre_tokenizer %q is not supported", step.Type)
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, cut)
	}
	return steps, nil
}

// gpt2Words is the pattern that ByteLevel cuts by.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// byteLevel spells words in the vocabulary's alphabet. As in Python, later steps see the letters,
// so Digits takes the byte 0xB2 for a superscript two.
func byteLevel(c component) (preTokenizer, error) {
	cut := func(words []string, piece string, _ bool) []string { return append(words, piece) }
	if isOn(c.UseRegex) {
		var err error
		cut, err = newSplit(component{Pattern: pattern{Regex: gpt2Words}, Behavior: "Isolated"})
		if err != nil {
			return nil, err
		}
	}
	return func(words []string, piece string, opensText bool) []string {
		if c.addsPrefixSpace() && !strings.HasPrefix(piece, " ") {
			piece = " " + piece
		}
		first := len(words)
		words = cut(words, piece, opensText)
		for i := first; i < len(words); i++ {
			words[i] = spell(words[i])
		}
		return words
	}, nil
}

func (c component) addsPrefixSpace() bool { return c.AddPrefixSpace != nil && *c.AddPrefixSpace }

func newSplit(c component) (preTokenizer, error) {
	behavior, err := behaviorNamed(c.Behavior)
	if err != nil {
		return nil, err
	}
	find, _, err := c.Pattern.compile()
	if err != nil {
		return nil, err
	}
	return splitter{find: find, behavior: behavior, invert: c.Invert}.cut, nil
}

func digits(c component) preTokenizer {
	s := splitter{find: findEach(unicode.IsNumber), behavior: contiguous}
	if c.IndividualDigits {
		s.behavior = isolated
	}
	return s.cut
}

func punctuation(c component) (preTokenizer, error) {
	behavior, err := behaviorNamed(cmp.Or(c.Behavior, "Isolated"))
	if err != nil {
		return nil, err
	}
	return splitter{find: findEach(isPunctuation), behavior: behavior}.cut, nil
}

// Python's tokenizers knows the punctuation of Unicode 8.
var unicode8 = rangetable.Assigned("8.0.0")

func isPunctuation(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	reclassifiedSince := r == '\u166D' || r == '\U000111C9'
	return reclassifiedSince || unicode.IsPunct(r) && unicode.Is(unicode8, r)
}
