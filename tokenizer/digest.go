package tokenizer

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Digest returns a SHA-256, in hexadecimal, of the tokens and of the rules that cut text into them. Store it
// beside ids to notice later that the tokenizer has changed. It depends neither on how the files are formatted
// nor on the chat template.
func (t *Tokenizer) Digest() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\n", t.rules)
	for id, spelling := range t.spellings {
		fmt.Fprintf(hash, "%d %t %d %s\n", id, t.isSpecial[id], len(spelling), spelling)
	}
	merges := t.model.merges
	byRank := func(a, b pair) int { return cmp.Compare(merges[a].rank, merges[b].rank) }
	for _, p := range slices.SortedFunc(maps.Keys(merges), byRank) {
		fmt.Fprintf(hash, "%d+%d\n", p.left, p.right)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// describeRules returns the components as JSON that has only the settings which this package reads.
func describeRules(file *tokenizerFile) []byte {
	// These values came from JSON, so they can be written as JSON.
	rules, _ := json.Marshal([]any{file.Normalizer.steps(), file.PreTokenizer.steps(), file.Model.IgnoreMerges})
	return rules
}
