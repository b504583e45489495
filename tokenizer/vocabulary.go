package tokenizer

import (
	"fmt"
	"maps"
)

// A vocabulary gives ids to added tokens while a tokenizer loads.
type vocabulary struct {
	model     map[string]int // the tokens that words are made of
	added     []*addedToken
	byContent map[string]*addedToken
	nextID    int

	addedBytes int
	err        error // says which limit the added tokens have passed; no more are added then
}

func newVocabulary(model map[string]int) *vocabulary {
	return &vocabulary{model: model, byContent: map[string]*addedToken{}, nextID: len(model)}
}

// addInOrder adds the tokens of tokenizer.json and then of the config, as transformers does.
func (v *vocabulary) addInOrder(listed []addedToken, config *config) {
	for _, token := range listed {
		v.add(token)
	}
	for _, token := range config.addedTokens() {
		v.add(token)
	}
	for _, token := range config.legacyTokens() {
		if v.byContent[token.Content] == nil {
			v.add(token)
		}
	}
	for _, token := range config.specialTokens() {
		v.addSpecial(token)
	}
}

// add adds a token, or replaces the flags of one that was added before. Like Python, it does not use
// the id that the file states: a token has the model's id for it, or else the next one.
func (v *vocabulary) add(token addedToken) {
	if earlier, ok := v.byContent[token.Content]; ok {
		token.id = earlier.id
		token.Special = token.Special || earlier.Special
		*earlier = token
		return
	}
	id, inModel := v.model[token.Content]
	if !inModel {
		id = v.nextID
	}
	v.addAt(id, token)
}

// addAt adds a token with the id that it is given.
func (v *vocabulary) addAt(id int, token addedToken) {
	if token.Content == "" || v.err != nil {
		return
	}
	token.id = id
	v.nextID = max(v.nextID, id+1)
	v.added = append(v.added, &token)
	v.byContent[token.Content] = &token

	v.addedBytes += len(token.Content)
	switch {
	case len(v.added) > mostAddedTokens:
		v.err = fmt.Errorf("the added tokens are past the limit of %d", mostAddedTokens)
	case len(token.Content) > longestAddedToken:
		v.err = tooLong(&token, token.Content)
	case v.addedBytes > mostAddedBytes:
		v.err = fmt.Errorf("the added tokens are past the limit of %d bytes in all", mostAddedBytes)
	default:
		v.err = checkToken(token.Content, id)
	}
}

func tooLong(token *addedToken, spelling string) error {
	return fmt.Errorf("the added token %.40q has %d bytes, past the limit of %d",
		token.Content, len(spelling), longestAddedToken)
}

// addSpecial adds a token that a config names as special. One that was added before keeps its other flags.
func (v *vocabulary) addSpecial(token addedToken) {
	if earlier, ok := v.byContent[token.Content]; ok {
		token = *earlier
	}
	token.Special = true
	v.add(token)
}

// tokenizer returns a Tokenizer that has the tokens, and still lacks a model.
func (v *vocabulary) tokenizer(n normalizer, config *config) (*Tokenizer, error) {
	if v.err != nil {
		return nil, v.err
	}
	size := v.nextID
	for id := range maps.Values(v.model) {
		size = max(size, id+1)
	}
	t := &Tokenizer{normalizer: n, spellings: make([]string, size), isSpecial: map[int]bool{}}
	for token, id := range v.model {
		t.spellings[id] = max(t.spellings[id], token) // Of two tokens with one id, every load must choose the same.
	}
	for _, token := range v.added {
		token.spelling = token.Content
		if token.Normalized {
			token.spelling = n.normalize(pieceOf(token.Content)).text
		}
		if len(token.spelling) > longestAddedToken {
			return nil, tooLong(token, token.spelling)
		}
		t.spellings[token.id] = token.spelling
		if token.Special {
			t.isSpecial[token.id] = true
		}
	}
	if end, ok := v.idOf(config.named["eos_token"].Content); ok {
		t.endTokens = []int{end}
	}
	var err error
	t.added, err = newAddedTokens(v.added, n)
	return t, err
}

func (v *vocabulary) idOf(content string) (int, bool) {
	if token, ok := v.byContent[content]; ok {
		return token.id, true
	}
	id, ok := v.model[content]
	return id, ok && content != ""
}
