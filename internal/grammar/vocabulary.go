package grammar

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/tokenizer"
)

// punctuation has the characters, apart from controls, that can matter within a string or a free text.
const punctuation = `"\<>[]{▷`

// isPlain reports whether a token is whole characters, none of which means anything within a string.
// Nearly all tokens are.
func isPlain(text string) bool {
	isControl := func(r rune) bool { return r < ' ' }
	return utf8.ValidString(text) && !strings.ContainsAny(text, punctuation) && !strings.ContainsFunc(text, isControl)
}

// A Vocabulary is a model's tokens, arranged so that a [Matcher] can quickly find those that it allows.
// It is safe for concurrent use.
type Vocabulary struct {
	tokenizer *tokenizer.Tokenizer
	texts     []string // by id; "" for an end token, and for an id that has no token
	endTokens []int
	specials  []int32 // without the end tokens

	plain, others trie // all ordinary tokens

	// byLength has the plain tokens from the fewest characters to the most, and then every other id.
	// Its first upToLength[n] have at most n characters.
	byLength   []int32
	upToLength []int
}

// NewVocabulary arranges the tokens of a model that has size logits. The model must have an end token, and a token
// for each byte that a text could have to go on with.
func NewVocabulary(tok *tokenizer.Tokenizer, size int, endTokens []int) (*Vocabulary, error) {
	v := &Vocabulary{tokenizer: tok, texts: make([]string, size)}
	v.endTokens = slices.DeleteFunc(slices.Clone(endTokens), func(id int) bool { return id < 0 || id >= size })
	if len(v.endTokens) == 0 {
		return nil, errors.New("the output cannot be held to a schema, since the model has no end token")
	}

	var plain, others, notPlain []int32
	var plainByLength [][]int32
	var hasByte [256]bool
	for id := range int32(size) {
		if !slices.Contains(v.endTokens, int(id)) {
			v.texts[id] = string(tok.TokenBytes(int(id)))
		}
		text := v.texts[id]
		isOrdinary := text != "" && !tok.IsSpecial(int(id))
		if isOrdinary && len(text) == 1 {
			hasByte[text[0]] = true
		}
		if isOrdinary && isPlain(text) {
			length := utf8.RuneCountInString(text)
			plainByLength = append(plainByLength, make([][]int32, max(0, length+1-len(plainByLength)))...)
			plainByLength[length] = append(plainByLength[length], id)
			plain = append(plain, id)
			continue
		}
		notPlain = append(notPlain, id)
		if isOrdinary {
			others = append(others, id)
		} else if text != "" {
			v.specials = append(v.specials, id)
		}
	}
	if err := checkBytes(hasByte); err != nil {
		return nil, err
	}

	for _, ids := range plainByLength {
		v.byLength = append(v.byLength, ids...)
		v.upToLength = append(v.upToLength, len(v.byLength))
	}
	v.byLength = append(v.byLength, notPlain...)
	v.plain = newTrie(plain, v.texts)
	v.others = newTrie(others, v.texts)
	return v, nil
}

// checkBytes makes sure that no text is a dead end for want of a token.
func checkBytes(hasByte [256]bool) error {
	// Runes that are 64 apart have all the first bytes, and the first 256 have all the other bytes.
	for r := rune(0); r < firstRareRune; r++ {
		if r > 0xFF && r%64 != 0 || !isSpellable(r) {
			continue
		}
		for _, b := range []byte(string(r)) {
			if !hasByte[b] {
				return fmt.Errorf("the output cannot be held to a schema, since no token is the byte %#02x", b)
			}
		}
	}
	return nil
}

// A trie holds tokens by their bytes. Its nodes are in the order of a depth-first walk, and the root has none.
type trie struct {
	nodes []trieNode
	ids   []int32 // sorted by their texts
}

type trieNode struct {
	end            int32 // the index after the node's last descendant
	firstID, endID int32 // the part of ids that ends at this node
	byte           byte
}

func newTrie(ids []int32, texts []string) trie {
	slices.SortFunc(ids, func(a, b int32) int { return cmp.Compare(texts[a], texts[b]) })
	t := trie{ids: ids}
	t.addChildren(texts, 0, int32(len(ids)), 0)
	return t
}

// addChildren adds the nodes for a part of ids, whose texts are alike for depth bytes and are longer than that.
func (t *trie) addChildren(texts []string, first, end int32, depth int) {
	for first < end {
		node := trieNode{firstID: first, endID: first, byte: texts[t.ids[first]][depth]}
		for ; first < end && texts[t.ids[first]][depth] == node.byte; first++ {
			if len(texts[t.ids[first]]) == depth+1 {
				node.endID++
			}
		}
		index := len(t.nodes)
		t.nodes = append(t.nodes, node)
		t.addChildren(texts, node.endID, first, depth+1)
		t.nodes[index].end = int32(len(t.nodes))
	}
}
