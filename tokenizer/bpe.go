package tokenizer

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode/utf8"
)

// A bpe encodes a word by merging neighbouring tokens, starting from its characters. In a byte-level vocabulary
// those are the letters of its bytes.
type bpe struct {
	characters  map[rune]int32
	bytes       map[byte]int32 // the tokens such as <0x0A>, which spell a character that has no token
	isComplete  bool           // every byte can be encoded
	merges      map[pair]merge
	wholeWords  map[string]int // the words that are one token whatever the merges say
	unknown     int32          // stands for a character that cannot be encoded; noToken drops the character
	fuseUnknown bool           // one unknown token stands for a run of such characters
}

type pair struct{ left, right int32 }

// A merge joins a pair into the token id. Those of lower rank come first.
type merge struct{ rank, id int32 }

// newBPE leaves out the merges and whole words that make a special token. A user's text that spells
// the token could otherwise be merged into it.
func newBPE(f *bpeFile, isSpecial map[int]bool, isByteLevel bool) (*bpe, error) {
	b := &bpe{merges: make(map[pair]merge, len(f.Merges)), unknown: noToken, fuseUnknown: f.FuseUnknown}
	b.findSingles(f, isSpecial, isByteLevel)
	if f.Unknown != "" && !b.isComplete {
		id, ok := f.Vocabulary[f.Unknown]
		if !ok {
			return nil, fmt.Errorf("the unk_token %.40q is not in the vocab", f.Unknown)
		}
		b.unknown = int32(id)
	}

	for rank, entry := range f.Merges {
		left, right := halves(entry)
		leftID, hasLeft := f.Vocabulary[left]
		rightID, hasRight := f.Vocabulary[right]
		id, hasWhole := f.Vocabulary[left+right]
		if !hasLeft || !hasRight || !hasWhole {
			return nil, fmt.Errorf("merge %d, %.80q, is not two tokens that join into a third",
				rank, []string{left, right})
		}
		if !isSpecial[id] {
			b.merges[pair{int32(leftID), int32(rightID)}] = merge{rank: int32(rank), id: int32(id)}
		}
	}

	if f.IgnoreMerges {
		b.wholeWords = maps.Clone(f.Vocabulary)
		maps.DeleteFunc(b.wholeWords, func(_ string, id int) bool { return isSpecial[id] })
	}
	return b, nil
}

// findSingles finds the tokens of single characters and of single bytes.
func (b *bpe) findSingles(f *bpeFile, isSpecial map[int]bool, isByteLevel bool) {
	b.bytes = map[byte]int32{}
	for value := range 256 {
		if id, ok := f.Vocabulary[byteToken(byte(value))]; ok && f.ByteFallback {
			b.bytes[byte(value)] = int32(id)
		}
	}
	b.isComplete = len(b.bytes) == 256

	b.characters = map[rune]int32{}
	for token, id := range f.Vocabulary {
		r, size := utf8.DecodeRuneInString(token)
		isAvoidable := isSpecial[id] && b.isComplete // A user's text can then be spelled in bytes.
		if size > 0 && size == len(token) && !isAvoidable {
			b.characters[r] = int32(id)
		}
	}
	if isByteLevel && !b.isComplete {
		b.isComplete = !slices.ContainsFunc(letterOf[:], func(letter rune) bool {
			_, ok := b.characters[letter]
			return !ok
		})
	}
}

func (b *bpe) appendWord(ids []int, word string, m *merger) []int {
	if id, ok := b.wholeWords[word]; ok {
		return append(ids, id)
	}
	first := len(ids)
	ids = b.appendCharacters(ids, word)
	return ids[:first+m.merge(ids[first:], b.mergeOf)]
}

// appendCharacters appends the tokens that the merges start from. As in Python, an unknown token is written
// late, so it comes after any bytes that follow its character.
func (b *bpe) appendCharacters(ids []int, word string) []int {
	owesUnknown := false
	payUnknown := func() {
		if owesUnknown && b.unknown != noToken {
			ids = append(ids, int(b.unknown))
		}
		owesUnknown = false
	}
	for word != "" {
		r, size := utf8.DecodeRuneInString(word)
		character := word[:size]
		word = word[size:]
		id, isKnown := b.characters[r]
		isStrayByte := r == utf8.RuneError && size == 1
		switch {
		case isKnown && !isStrayByte:
			payUnknown()
			ids = append(ids, int(id))
		case b.hasBytesOf(character):
			for _, value := range []byte(character) {
				ids = append(ids, int(b.bytes[value]))
			}
		default:
			if !b.fuseUnknown {
				payUnknown()
			}
			owesUnknown = true
		}
	}
	payUnknown()
	return ids
}

func (b *bpe) hasBytesOf(character string) bool {
	for _, value := range []byte(character) {
		if _, ok := b.bytes[value]; !ok {
			return false
		}
	}
	return true
}

func (b *bpe) mergeOf(p pair) (merge, bool) {
	found, ok := b.merges[p]
	return found, ok
}

func (b *bpe) hasEveryByte() bool { return b.isComplete }

func (b *bpe) describe(w io.Writer) {
	byRank := func(x, y pair) int { return cmp.Compare(b.merges[x].rank, b.merges[y].rank) }
	for _, p := range slices.SortedFunc(maps.Keys(b.merges), byRank) {
		fmt.Fprintf(w, "%d+%d\n", p.left, p.right)
	}
}
