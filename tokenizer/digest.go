package tokenizer

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Digest returns a SHA-256, in hexadecimal, of the tokens and of the rules that cut text into them. Store it
// beside ids to notice later that the tokenizer has changed. It depends neither on how the files are formatted
// nor on the chat template, and later releases give the same.
func (t *Tokenizer) Digest() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%s\n", t.rules)
	for id, spelling := range t.spellings {
		fmt.Fprintf(hash, "%d %t %d %s\n", id, t.isSpecial[id], len(spelling), spelling)
	}
	t.model.describe(hash)
	return hex.EncodeToString(hash.Sum(nil))
}

// describeRules keeps the settings of tokenizer.json that bear on the ids.
func (t *Tokenizer) describeRules(settings ...any) {
	t.rules, _ = json.Marshal(settings) // They came from JSON, so they can be written as JSON.
}
