package tokenizer

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// Python's tokenizers normalises by the tables of Unicode 9, and leaves newer characters alone.
var unicode9 = rangetable.Assigned("9.0.0")

// A character is one of a decomposed text, or a byte that is no part of one.
type character struct {
	text     string
	class    uint8 // the canonical combining class, which is 0 for a base
	isStable bool  // it never combines with what comes before it
}

// nfc returns text in Normalization Form C. norm.NFC would give other ids than Python's: it knows
// newer characters, and inserts U+034F after every 30 combining marks.
func nfc(text string) string {
	if norm.NFC.QuickSpanString(text) == len(text) {
		return text
	}
	var out strings.Builder
	var cluster []character // a stable character, and all that might combine with it
	write := func() {
		for _, c := range compose(cluster) {
			out.WriteString(c.text)
		}
		cluster = cluster[:0]
	}
	for c := range decompose(text) {
		if c.isStable {
			write()
		}
		cluster = append(cluster, c)
	}
	write()
	return out.String()
}

// decompose yields the canonical decomposition of each character of text.
func decompose(text string) iter.Seq[character] {
	return func(yield func(character) bool) {
		for whole := range strings.SplitSeq(text, "") {
			r, size := utf8.DecodeRuneInString(whole)
			isASCIIOrInvalid := size == 1
			if isASCIIOrInvalid || !unicode.Is(unicode9, r) {
				if !yield(character{text: whole, isStable: true}) {
					return
				}
				continue
			}
			for part := range strings.SplitSeq(norm.NFD.String(whole), "") {
				properties := norm.NFC.PropertiesString(part)
				if !yield(character{text: part, class: properties.CCC(), isStable: properties.BoundaryBefore()}) {
					return
				}
			}
		}
	}
}

// compose sorts each run of marks by class, and joins to each base what it can. It works in place.
func compose(cluster []character) []character {
	byClass := func(a, b character) int { return cmp.Compare(a.class, b.class) }
	for start := 0; start < len(cluster); {
		end := start
		for end < len(cluster) && cluster[end].class != 0 {
			end++
		}
		slices.SortStableFunc(cluster[start:end], byClass)
		start = end + 1
	}

	out := cluster[:0]
	base := -1 // the index in out of the last base
	for _, c := range cluster {
		last := len(out) - 1
		reachesBase := base >= 0 && (base == last || out[last].class < c.class)
		if reachesBase {
			joined := norm.NFC.String(out[base].text + c.text)
			if utf8.RuneCountInString(joined) == 1 {
				out[base].text = joined
				continue
			}
		}
		if c.class == 0 {
			base = len(out)
		}
		out = append(out, c)
	}
	return out
}
