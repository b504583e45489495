package tokenizer

import (
	"slices"
	"strings"
)

// A passage is text, some of whose characters are quoted. A special token that holds a quoted
// character does not count, and is encoded as ordinary text.
type passage struct {
	text   string
	quoted []int // the byte offsets of the quoted characters, in order
}

// quotesAny reports whether any character from one offset up to another is quoted.
func (p passage) quotesAny(start, end int) bool {
	next, _ := slices.BinarySearch(p.quoted, start)
	return next < len(p.quoted) && p.quoted[next] < end
}

func (p passage) slice(start, end int) passage {
	part := passage{text: p.text[start:end]}
	first, _ := slices.BinarySearch(p.quoted, start)
	last, _ := slices.BinarySearch(p.quoted, end)
	for _, offset := range p.quoted[first:last] {
		part.quoted = append(part.quoted, offset-start)
	}
	return part
}

// normalized normalises the text from each quoted offset to the next, and so learns where they move.
func (p passage) normalized(normalize func(string) string) passage {
	var text strings.Builder
	var quoted []int
	start := 0
	for _, offset := range p.quoted {
		text.WriteString(normalize(p.text[start:offset]))
		quoted = append(quoted, text.Len())
		start = offset
	}
	text.WriteString(normalize(p.text[start:]))
	return passage{text: text.String(), quoted: quoted}
}
