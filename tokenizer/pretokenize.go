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
type preTokenizer func(words []string, piece string) []string

// preTokenize passes text through the steps, each of which cuts the words of the one before.
func preTokenize(steps []preTokenizer, text string) []string {
	if text == "" {
		return nil
	}
	pieces := []string{text}
	for _, step := range steps {
		words := make([]string, 0, len(pieces))
		for _, piece := range pieces {
			words = step(words, piece)
		}
		pieces = words
	}
	return pieces
}

// newPreTokenizer returns the steps that tokenizer.json's pre_tokenizer describes.
func newPreTokenizer(c *component) ([]preTokenizer, error) {
	var steps []preTokenizer
	byteLevels := 0
	for _, step := range c.steps() {
		var cut preTokenizer
		var err error
		switch step.Type {
		case "ByteLevel":
			byteLevels++
			cut, err = byteLevel(step)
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
	if byteLevels != 1 {
		return nil, errors.New("the pre_tokenizer must have exactly one ByteLevel step")
	}
	return steps, nil
}

// gpt2Words is the pattern that ByteLevel cuts by.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// byteLevel spells words in the vocabulary's alphabet. As in Python, later steps see the letters,
// so Digits takes the byte 0xB2 for a superscript two.
func byteLevel(c component) (preTokenizer, error) {
	cut := func(words []string, piece string) []string { return append(words, piece) }
	if c.UseRegex == nil || *c.UseRegex {
		find, err := findRegex(gpt2Words)
		if err != nil {
			return nil, err
		}
		cut = splitter{find: find, behavior: isolated}.cut
	}
	return func(words []string, piece string) []string {
		if c.AddPrefixSpace && !strings.HasPrefix(piece, " ") {
			piece = " " + piece
		}
		first := len(words)
		words = cut(words, piece)
		for i := first; i < len(words); i++ {
			words[i] = spell(words[i])
		}
		return words
	}, nil
}

func newSplit(c component) (preTokenizer, error) {
	behavior, err := behaviorNamed(c.Behavior)
	if err != nil {
		return nil, err
	}
	find, err := c.Pattern.compile()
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
