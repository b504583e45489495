package tokenizer

import "slices"

// A vocabulary gives ids to added tokens while a tokenizer loads.
type vocabulary struct {
	model     map[string]int // the tokens of the BPE model
	added     []*addedToken
	byContent map[string]*addedToken
	spellings []string // by id
	nextID    int
}

// newVocabulary adds the tokens of tokenizer.json and then of the config, as transformers does.
func newVocabulary(file *tokenizerFile, config *config, normalize func(string) string) *vocabulary {
	model := file.Model.Vocabulary
	v := &vocabulary{model: model, byContent: map[string]*addedToken{}, nextID: len(model)}
	for _, token := range slices.Concat(file.AddedTokens, config.addedTokens()) {
		v.add(token)
	}
	for _, content := range config.legacyTokens() {
		if v.byContent[content] == nil {
			v.add(addedToken{Content: content, Normalized: true})
		}
	}
	for _, token := range config.specialTokens() {
		v.addSpecial(token)
	}

	for token, id := range model {
		v.setSpelling(id, token)
	}
	for _, token := range v.added {
		spelling := token.Content
		if token.Normalized {
			spelling = normalize(spelling)
		}
		v.setSpelling(token.id, spelling)
	}
	return v
}

func (v *vocabulary) setSpelling(id int, token string) {
	if missing := id + 1 - len(v.spellings); missing > 0 {
		v.spellings = append(v.spellings, make([]string, missing)...)
	}
	v.spellings[id] = token
}

// add adds a token, or replaces the flags of one that was added before. Like Python, it does not use
// the id that the file states: a token has the model's id for it, or else the next one.
func (v *vocabulary) add(token addedToken) {
	if token.Content == "" {
		return
	}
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
	token.id = id
	v.nextID = max(v.nextID, id+1)
	v.added = append(v.added, &token)
	v.byContent[token.Content] = &token
}

// addSpecial adds a token that a config names as special. One that was added before keeps its other flags.
func (v *vocabulary) addSpecial(token addedToken) {
	if earlier, ok := v.byContent[token.Content]; ok {
		token = *earlier
	}
	token.Special = true
	v.add(token)
}

func (v *vocabulary) specialIDs() map[int]bool {
	ids := map[int]bool{}
	for _, token := range v.added {
		if token.Special {
			ids[token.id] = true
		}
	}
	return ids
}
