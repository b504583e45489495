package tokenizer

import (
	"slices"
	"strings"
)

// closingToken returns the special token with which the template closes an answer, if there is one.
func (t *Tokenizer) closingToken() []int {
	const answer = "Quite so."
	messages := []Message{{Role: "user", Content: "Is it?"}, {Role: "assistant", Content: answer}}
	text, err := t.chat.render(messages, ChatOptions{NoGenerationPrompt: true})
	if err != nil {
		return nil
	}
	_, after, _ := strings.Cut(text, answer)
	ids := t.EncodeContinuation(after)
	if first := slices.IndexFunc(ids, t.dividesChat); first >= 0 {
		return ids[first : first+1]
	}
	return nil
}
