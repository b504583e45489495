package tokenizer

import (
	"regexp"
	"slices"
	"strings"
)

// An AnswerText is an answer's text, or a piece of it, with the thinking apart. The thinking comes first.
// Neither field holds the tags around the thinking, or the line breaks next to them.
type AnswerText struct {
	_        struct{}
	Thinking string
	Content  string
}

// An AnswerDecoder is a [Decoder] for the answer in a chat, which keeps the thinking apart from the content.
//
// Thinking opens with <think>, or a tag like it, at the start of the answer or at the end of the prompt.
// It lasts until the first closing tag, or until the answer is cut short. Any later tag is content.
// An AnswerDecoder serves one answer, and is not safe for concurrent use.
type AnswerDecoder struct {
	decoder  *Decoder
	splitter thinkingSplitter
}

// NewAnswerDecoder returns a decoder for the ids that follow prompt, which is all that [Tokenizer.EncodeChat] gave.
func (t *Tokenizer) NewAnswerDecoder(prompt []int) *AnswerDecoder {
	d := &AnswerDecoder{decoder: t.NewContinuationDecoder()}
	if t.opensAnswer(prompt) {
		d.decoder = t.NewDecoder() // A new answer does not start with the space of SentencePiece's first word.
	}
	d.splitter.add(t.startOfAnswer(prompt))
	d.splitter.held = "" // The prompt is no part of the answer.
	return d
}

// Add returns the text that ids complete, which may be none. It holds back what may be the start of a tag.
// After an error it has taken no id.
func (d *AnswerDecoder) Add(ids ...int) (AnswerText, error) {
	text, err := d.decoder.Add(ids...)
	return d.splitter.add(text), err
}

// Flush ends the answer, and returns what Add held back.
func (d *AnswerDecoder) Flush() AnswerText {
	return d.splitter.finish(d.decoder.Flush())
}

// ThinkingTags returns the tags around the thinking with which the answer to prompt may start. The opening one is ""
// if the prompt has written it. Both are "" if the prompt has closed the thinking, or the template knows of none.
func (t *Tokenizer) ThinkingTags(prompt []int) (opening, closing string) {
	var splitter thinkingSplitter
	splitter.add(t.startOfAnswer(prompt))
	switch splitter.stage {
	case thinkingOpens, inThinking:
		return "", splitter.tags.closing
	case undecided:
		for _, tags := range knownThinkingTags {
			if t.HasChatTemplate() && t.chat.mentions(tags.closing) {
				return tags.opening, tags.closing
			}
		}
	}
	return "", ""
}

// opensAnswer reports whether a prompt ends with the template's opening of an answer, and so holds none of its text.
func (t *Tokenizer) opensAnswer(prompt []int) bool {
	opening := t.generationPrompt(ChatOptions{})
	if opening == nil || opening.text == "" {
		return false
	}
	// Spaces do not count, since SentencePiece may add one after each special token.
	withoutSpaces := strings.NewReplacer(" ", "").Replace
	lastIDs := prompt[max(0, len(prompt)-len(opening.text)):]
	return strings.HasSuffix(withoutSpaces(t.textOf(lastIDs)), withoutSpaces(opening.text))
}

// assistantHeader matches the role's name, with which many templates open an answer after a special token.
var assistantHeader = regexp.MustCompile(`^ ?(?i:assistant|model|ai)\s*\n`)

// startOfAnswer returns as much of the answer as a prompt has already written.
func (t *Tokenizer) startOfAnswer(prompt []int) string {
	turn := t.textAfterLastSpecial(prompt)
	if header := assistantHeader.FindString(turn); header != "" {
		return turn[len(header):]
	}
	for _, tags := range knownThinkingTags {
		if strings.HasPrefix(strings.TrimSpace(turn), tags.opening) {
			return turn
		}
		// Where no special token opens the answer, turn holds users' text too, so only its end can be trusted.
		if strings.HasSuffix(strings.TrimSpace(turn), tags.opening) {
			return tags.opening
		}
	}
	return ""
}

// textAfterLastSpecial passes over the tags of thinking, since some tokenizers mark them as special.
func (t *Tokenizer) textAfterLastSpecial(ids []int) string {
	start := len(ids)
	for start > 0 && !t.dividesChat(ids[start-1]) {
		start--
	}
	return t.textOf(ids[start:])
}

// textOf returns the bytes that ids stand for within a text.
func (t *Tokenizer) textOf(ids []int) string {
	var text []byte
	for _, id := range ids {
		text = append(text, t.TokenBytes(id)...)
	}
	return string(text)
}

// dividesChat reports whether id is a special token other than a tag of thinking.
func (t *Tokenizer) dividesChat(id int) bool {
	if !t.IsSpecial(id) {
		return false
	}
	text := string(t.TokenBytes(id))
	isTag := func(tags thinkingTags) bool { return text == tags.opening || text == tags.closing }
	return !slices.ContainsFunc(knownThinkingTags, isTag)
}

// SplitAnswer keeps the thinking apart in an answer that was stored as one text, without its prompt.
// If the chat template knows of thinking, a closing tag with no opening one before it shows that the prompt
// opened the thinking. Text with no tag is all content.
func (t *Tokenizer) SplitAnswer(text string) AnswerText {
	var splitter thinkingSplitter
	for _, tags := range knownThinkingTags {
		before, _, closes := strings.Cut(text, tags.closing)
		promptOpened := closes && !strings.Contains(before, tags.opening)
		if promptOpened && t.HasChatTemplate() && t.chat.mentions(tags.opening) {
			splitter.add(tags.opening)
			break
		}
	}
	return splitter.finish(text)
}
