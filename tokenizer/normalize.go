package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A normalizer rewrites the text between two added tokens, before it is cut into words. Its zero value
// changes nothing.
type normalizer struct {
	steps   []func(piece) piece
	written map[rune]bool // the characters that it can put into a text, without their accents
}

// A piece is a passage on its way through the normalizer.
type piece struct {
	passage
	opensText bool // its first character stems from the first of the whole text
}

func newNormalizer(steps sequence) (normalizer, error) {
	n := normalizer{written: map[rune]bool{}}
	if err := checkGrowth("normalizer", steps); err != nil {
		return n, err
	}
	for _, step := range steps {
		switch step.Type {
		case "NFC":
			n.steps = append(n.steps, composePiece)
		case "Prepend":
			n.steps = append(n.steps, prepender(step.Prepend))
		case "Replace":
			r, err := newReplacer(step)
			if err != nil {
				return n, err
			}
			n.steps = append(n.steps, r.replaceIn)
		default:
			return n, fmt.Errorf("the normalizer %q is not supported", step.Type)
		}
		for _, r := range step.Prepend + step.Content {
			n.written[baseOf(r)] = true
		}
	}
	return n, nil
}

func (n normalizer) normalize(p piece) piece {
	for _, step := range n.steps {
		p = step(p)
	}
	return p
}

func pieceOf(text string) piece { return piece{passage: passage{text: text}} }

func composePiece(p piece) piece {
	p.passage = p.normalized(nfc)
	return p
}

func prepender(prefix string) func(piece) piece {
	return func(p piece) piece {
		if p.text == "" {
			return p
		}
		var out pieceBuilder
		out.text.WriteString(prefix)
		out.add(p.passage)
		return piece{passage: out.passage(), opensText: p.opensText}
	}
}

// A replacer is the component Replace.
type replacer struct {
	find    finder
	content string
}

func newReplacer(c component) (replacer, error) {
	find, matchesEmpty, err := c.Pattern.compile()
	if matchesEmpty {
		err = errors.New("a Replace whose pattern can match nothing at all is not supported")
	}
	return replacer{find: find, content: c.Content}, err
}

func (r replacer) replaceIn(p piece) piece {
	var out pieceBuilder
	done := 0
	for start, end := range r.find(p.text) {
		out.add(p.slice(done, start))
		if p.quotesAny(start, end) {
			for offset := range r.content {
				out.quoted = append(out.quoted, out.text.Len()+offset)
			}
		}
		out.text.WriteString(r.content)
		done = end

		// In Python, the content stems from the last character of the match.
		losesFirst := start == 0 && (r.content == "" || utf8.RuneCountInString(p.text[:end]) > 1)
		p.opensText = p.opensText && !losesFirst
	}
	out.add(p.slice(done, len(p.text)))
	return piece{passage: out.passage(), opensText: p.opensText}
}

// A pieceBuilder joins passages, and keeps their quotes with their characters.
type pieceBuilder struct {
	text   strings.Builder
	quoted []int
}

func (b *pieceBuilder) add(p passage) {
	for _, offset := range p.quoted {
		b.quoted = append(b.quoted, b.text.Len()+offset)
	}
	b.text.WriteString(p.text)
}

func (b *pieceBuilder) passage() passage { return passage{text: b.text.String(), quoted: b.quoted} }
