package tokenizer

import (
	"fmt"
	"strings"
)

// readLines reads a vocabulary that has a token on each line, and returns the ids by the tokens' bytes.
// It must have every single byte, since nothing else could stand for one.
func readLines(file storedFile, parse func(line string) (token string, id int, ok bool)) (*vocabulary, error) {
	text, err := linesLimit.readText(file)
	if err != nil {
		return nil, err
	}
	v := newVocabulary(map[string]int{})
	isTaken := make([]bool, maxID+1)
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		token, id, ok := parse(line)
		if !ok || token == "" {
			return nil, fmt.Errorf("%s: line %d, %.60q, is not a token with its id", file, number, line)
		}
		if err := checkToken(token, id); err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", file, number, err)
		}
		if _, repeats := v.model[token]; repeats || isTaken[id] {
			return nil, fmt.Errorf("%s: line %d repeats the token or the id of an earlier one", file, number)
		}
		if len(v.model) == mostTokens {
			return nil, fmt.Errorf("%s is past the limit of %d tokens", file, mostTokens)
		}
		isTaken[id] = true
		v.model[token] = id
		v.nextID = max(v.nextID, id+1)
	}
	if err := v.checkEveryByte(); err != nil {
		return nil, fmt.Errorf("%s %w", file, err)
	}
	return v, nil
}

// checkEveryByte returns an error, which reads well after a file's name, unless each byte has a token.
func (v *vocabulary) checkEveryByte() error {
	for b := range 256 {
		if _, ok := v.model[string([]byte{byte(b)})]; !ok {
			return fmt.Errorf("has no token for the byte 0x%02X", b)
		}
	}
	return nil
}

// addWithStatedIDs adds the config's tokens to a vocabulary of lines, which leaves their ids to the config.
func (v *vocabulary) addWithStatedIDs(config *config) error {
	contentOf := make(map[int]string, len(v.model))
	for token, id := range v.model {
		contentOf[id] = token
	}
	for _, token := range append(config.addedTokens(), config.legacyTokens()...) {
		if content, ok := contentOf[token.id]; ok && content != token.Content {
			return fmt.Errorf("the added token %.40q has the id %d, which is that of %.40q",
				token.Content, token.id, content)
		}
		v.addAt(token.id, token)
	}
	return nil
}

// ordinaryTokens returns the tokens that a text may be cut into. A special token is none of them, unless it is
// a single byte, which could not be encoded without it.
func (v *vocabulary) ordinaryTokens(isSpecial map[int]bool) map[string]int {
	tokens := make(map[string]int, len(v.model))
	for token, id := range v.model {
		if !isSpecial[id] || len(token) == 1 {
			tokens[token] = id
		}
	}
	return tokens
}
