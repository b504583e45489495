package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"strings"
)

// bpeFile is the model in tokenizer.json.
type bpeFile struct {
	Type         string         `json:"type"`
	Vocabulary   map[string]int `json:"vocab"`
	Merges       []any          `json:"merges"` // each is "left right" or ["left", "right"]
	IgnoreMerges bool           `json:"ignore_merges"`
	Unknown      string         `json:"unk_token"`
	FuseUnknown  bool           `json:"fuse_unk"`

	// These are refused.
	Dropout      float64 `json:"dropout"`
	ByteFallback bool    `json:"byte_fallback"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
}

// maxID bounds the table of spellings. The largest vocabularies have about 260,000 tokens.
const maxID = 1<<24 - 1

func (f *bpeFile) check() error {
	switch {
	case len(f.Vocabulary) == 0:
		return errors.New("the model has no vocab")
	case f.Dropout != 0:
		return errors.New("the model's dropout is not supported")
	case f.ByteFallback:
		return errors.New("the model's byte_fallback is not supported")
	case f.Prefix != "":
		return errors.New("the model's continuing_subword_prefix is not supported")
	case f.Suffix != "":
		return errors.New("the model's end_of_word_suffix is not supported")
	}
	for token, id := range f.Vocabulary {
		if id < 0 || id > maxID {
			return fmt.Errorf("the token %q has the id %d, outside 0 to %d", token, id, maxID)
		}
	}
	return nil
}

// A bpe encodes a word by merging neighbouring tokens, starting from its bytes.
type bpe struct {
	letters      map[rune]int32 // the token of each byte's letter
	hasEveryByte bool
	merges       map[pair]merge
	wholeWords   map[string]int // the words that are one token whatever the merges say
	unknown      int32          // stands for a byte that has no token; noToken drops the byte
	fuseUnknown  bool           // one unknown token stands for a run of such bytes
}

type pair struct{ left, right int32 }

// A merge joins a pair into the token id. Those of lower rank come first.
type merge struct{ rank, id int32 }

// newBPE leaves out the merges and whole words that make a special token. A user's text that spells
// the token could otherwise be merged into it.
func newBPE(f *bpeFile, isSpecial map[int]bool) (*bpe, error) {
	b := &bpe{
		letters:     map[rune]int32{},
		merges:      make(map[pair]merge, len(f.Merges)),
		unknown:     noToken,
		fuseUnknown: f.FuseUnknown,
	}
	for _, letter := range letterOf {
		if id, ok := f.Vocabulary[string(letter)]; ok {
			b.letters[letter] = int32(id)
		}
	}
	b.hasEveryByte = len(b.letters) == len(letterOf)

	if f.Unknown != "" && !b.hasEveryByte {
		id, ok := f.Vocabulary[f.Unknown]
		if !ok {
			return nil, fmt.Errorf("the unk_token %q is not in the vocab", f.Unknown)
		}
		b.unknown = int32(id)
	}

	for rank, entry := range f.Merges {
		left, right := halves(entry)
		leftID, hasLeft := f.Vocabulary[left]
		rightID, hasRight := f.Vocabulary[right]
		id, hasWhole := f.Vocabulary[left+right]
		if !hasLeft || !hasRight || !hasWhole {
			return nil, fmt.Errorf("merge %d, %q, is not two tokens that join into a third", rank, entry)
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

// halves reads a merge in either spelling. What is neither gives an empty half.
func halves(entry any) (left, right string) {
	switch entry := entry.(type) {
	case string:
		left, right, _ = strings.Cut(entry, " ")
	case []any:
		if len(entry) == 2 {
			left, _ = entry[0].(string)
			right, _ = entry[1].(string)
		}
	}
	return left, right
}

// appendWord appends the ids of a word, which is spelled in letters.
func (b *bpe) appendWord(ids []int, word string, m *merger) []int {
	if id, ok := b.wholeWords[word]; ok {
		return append(ids, id)
	}
	first := len(ids)
	afterUnknown := false
	for _, letter := range word {
		id, known := b.letters[letter]
		fused := afterUnknown && b.fuseUnknown
		if known {
			ids = append(ids, int(id))
		} else if b.unknown != noToken && !fused {
			ids = append(ids, int(b.unknown))
		}
		afterUnknown = !known
	}
	return ids[:first+m.merge(ids[first:], b.merges)]
}
