package tokenizer

import (
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Neither Kimi's pattern nor its reserved ids are in any file but its Python class.
const (
	kimiClass    = "TikTokenTokenizer"
	kimiReserved = 256

	kimiCapital = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&\P{Han}]`
	kimiSmall   = `[\p{Ll}\p{Lm}\p{Lo}\p{M}&&\P{Han}]`
	kimiSuffix  = contraction + `?`
	kimiWords   = `\p{Han}+` +
		`|` + wordLead + kimiCapital + `*` + kimiSmall + `+` + kimiSuffix +
		`|` + wordLead + kimiCapital + `+` + kimiSmall + `*` + kimiSuffix +
		`|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// readTiktoken reads Kimi's tiktoken.model.
func readTiktoken(file storedFile, config *config) (*Tokenizer, error) {
	if config.Class != kimiClass {
		return nil, fmt.Errorf("%s does not say how to cut text into words, so it is read only with Kimi's "+
			"tokenizer_class, %q, and tokenizer_config.json has %.40q", file, kimiClass, config.Class)
	}
	v, err := readLines(file, parseTiktokenLine)
	if err != nil {
		return nil, err
	}
	t, err := newKimi(v, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return t, nil
}

func parseTiktokenLine(line string) (token string, id int, ok bool) {
	encoded, rank, _ := strings.Cut(line, " ")
	data, tokenErr := base64.StdEncoding.DecodeString(encoded)
	id, idErr := strconv.Atoi(rank)
	return string(data), id, tokenErr == nil && idErr == nil
}

func newKimi(v *vocabulary, config *config) (*Tokenizer, error) {
	firstReserved := v.nextID
	if err := v.addWithStatedIDs(config); err != nil {
		return nil, err
	}
	isNamed := map[int]bool{}
	for _, token := range v.added {
		isNamed[token.id] = true
	}
	for id := firstReserved; id < firstReserved+kimiReserved; id++ {
		if !isNamed[id] {
			v.addAt(id, addedToken{Content: fmt.Sprintf("<|reserved_token_%d|>", id), Special: true})
		}
	}
	for _, token := range config.specialTokens() {
		v.addSpecial(token)
	}

	t, err := v.tokenizer(normalizer{}, config)
	if err != nil {
		return nil, err
	}
	cut, err := newSplit(component{Pattern: pattern{Regex: kimiWords}, Behavior: "Isolated"})
	t.preTokenizer = []preTokenizer{cut}
	t.model = ranked{ids: v.ordinaryTokens(t.isSpecial), spellings: t.spellings}
	return t, err
}

// ranked is tiktoken's BPE, which has no list of merges. Any two tokens merge if their bytes together are
// a third, and that one's id is the rank. It has a token for every byte.
type ranked struct {
	ids       map[string]int
	spellings []string
}

func (r ranked) appendWord(ids []int, word string, m *merger) []int {
	if id, ok := r.ids[word]; ok {
		return append(ids, id)
	}
	first := len(ids)
	for i := range len(word) {
		ids = append(ids, r.ids[word[i:i+1]])
	}
	return ids[:first+m.merge(ids[first:], r.mergeOf)]
}

func (r ranked) mergeOf(p pair) (merge, bool) {
	id, ok := r.ids[r.spellings[p.left]+r.spellings[p.right]]
	return merge{rank: int32(id), id: int32(id)}, ok
}

func (ranked) hasEveryByte() bool   { return true }
func (ranked) describe(w io.Writer) { fmt.Fprintln(w, "ranked") }
