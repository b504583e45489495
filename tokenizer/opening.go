package tokenizer

import (
	"regexp"
	"sort"
	"strings"
)

// This file finds out how a template opens an answer.

// A promptEnding is the template's own text at the end of a prompt. A nil one is unknown, and is found nowhere.
type promptEnding struct{ text string }

// endingOf returns nil if the template refuses the chat, or ends it with more text than any opening has.
func (t *Tokenizer) endingOf(messages []Message, opt ChatOptions) *promptEnding {
	text, err := t.render(messages, opt)
	ending := text.String()
	if spans := text.Spans(); len(spans) > 0 {
		ending = ending[spans[len(spans)-1].End:]
	}
	if err != nil || len(ending) > maxFraming {
		return nil
	}
	return &promptEnding{text: ending}
}

// generationPrompt returns what the template adds to a question to prompt for the answer.
func (t *Tokenizer) generationPrompt(opt ChatOptions) *promptEnding {
	opt.NoGenerationPrompt = false
	open := t.endingOf([]Message{trialQuestion}, opt)
	opt.NoGenerationPrompt = true
	closed := t.endingOf([]Message{trialQuestion}, opt)
	if open == nil || closed == nil {
		return nil
	}
	if open.text == closed.text {
		return open // What closes the question also opens the answer, as Mistral's [/INST] does.
	}
	shared := commonLength([]byte(open.text), []byte(closed.text))
	return &promptEnding{text: open.text[shared:]}
}

// endingPart matches a tag, a word, or one other character.
var endingPart = regexp.MustCompile(`(?s)<[^<>\s]*>|\[[^\[\]\s]*\]|\w+|.`)

// findIn finds as much of the ending's start as text holds, and returns the offset after that. The rest may be
// missing, since a prompt can open the thinking that the template drops from an earlier answer.
func (e *promptEnding) findIn(text string) (end int, found bool) {
	if e == nil {
		return 0, false
	}
	parts := endingPart.FindAllStringIndex(e.text, -1)
	firstParts := func(count int) string { return e.text[:parts[count-1][1]] }
	count := sort.Search(len(parts), func(i int) bool { return !strings.Contains(text, firstParts(i+1)) })
	if count == 0 {
		return 0, e.text == ""
	}
	held := firstParts(count)
	return strings.Index(text, held) + len(held), true
}
