package tokenizer

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// ChatOptions are the settings of [Tokenizer.EncodeChat]. The zero value prompts the model to answer.
type ChatOptions struct {
	_ struct{}

	// NoGenerationPrompt leaves out the opening of the assistant's next turn.
	NoGenerationPrompt bool

	// Variables are passed to the template as encoding/json would write them, for example
	// {"enable_thinking": false}. Special tokens in them count, as they do in the template itself.
	Variables map[string]any
}

// HasChatTemplate reports whether the folder has a chat template, which [Tokenizer.EncodeChat] needs.
func (t *Tokenizer) HasChatTemplate() bool {
	return t.chat != nil
}

// EncodeChat renders messages with the folder's chat template, and returns the ids that transformers'
// apply_chat_template gives, except that nothing in a message becomes a special token.
//
// A longer chat need not extend a shorter one's ids: Qwen's template drops the thinking from earlier
// answers. To resume a chat, keep the model's state after the ids that NoGenerationPrompt gives, and
// keep those ids to check that the next prompt starts with them.
func (t *Tokenizer) EncodeChat(messages []Message, opt ChatOptions) ([]int, error) {
	if !t.HasChatTemplate() {
		return nil, errors.New("tokenizer: the folder has no chat template")
	}
	if len(messages) == 0 {
		return nil, errors.New("tokenizer: the chat has no messages")
	}

	// First only the special tokens that the messages spell are quoted. The template sees all other text
	// as it is, since it may look there for tags such as </think>.
	light := t.escapeMessages(messages, t.quoteSpecialTokens)
	ids, err := t.encodeEscaped(light, opt)
	if err != nil {
		return nil, err
	}

	// A template that edits or joins messages can still piece a special token together from them:
	// Nemotron's deletes "/think" wherever it stands. So the chat is rendered again, with every character
	// quoted that could open a special token. That result has only the template's own special tokens,
	// and it is the one returned if the first has others.
	strict := t.escapeMessages(messages, t.quoteOpeners)
	if reflect.DeepEqual(light, strict) {
		return ids, nil
	}
	strictIDs, err := t.encodeEscaped(strict, opt)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(t.specialTokensIn(ids), t.specialTokensIn(strictIDs)) {
		return strictIDs, nil
	}
	return ids, nil
}

func (t *Tokenizer) specialTokensIn(ids []int) []int {
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return !t.isSpecial[id] })
}

// To quote a character of a message is to mark it, so that no special token starts there. These two marks
// carry that through the template. They are Unicode noncharacters, which are set aside for such use.
// Where a message holds one itself, it is quoted.
const (
	quoteMark = "\uFDD0" // the next character is a message's, and starts no special token
	breakMark = "\uFDD1" // stands for nothing, and keeps the template from recognising a tag
)

// A quoter returns the marks to put around the first character of a message's remaining text.
type quoter func(text string) (before, after string)

// quoteSpecialTokens is the quoter that marks the start of each special token that a message spells.
func (t *Tokenizer) quoteSpecialTokens(text string) (before, after string) {
	if t.added.startsWithSpecial(text) {
		return quoteMark, ""
	}
	return "", ""
}

// quoteOpeners is the quoter that marks every character with which a special token could start.
func (t *Tokenizer) quoteOpeners(text string) (before, after string) {
	if first, _ := utf8.DecodeRuneInString(text); t.added.mayOpenSpecial(first) {
		return quoteMark, breakMark
	}
	return "", ""
}

// usualRoles are never escaped, because templates compare a message's role with them.
var usualRoles = []string{"system", "user", "assistant", "tool"}

func (t *Tokenizer) escapeMessages(messages []Message, quote quoter) []Message {
	escaped := make([]Message, len(messages))
	for i, message := range messages {
		escaped[i].Role = message.Role
		if !slices.Contains(usualRoles, message.Role) {
			escaped[i].Role = escape(t.encodable(message.Role), quote)
		}
		escaped[i].Content = escape(t.encodable(message.Content), quote)
		escaped[i].Thinking = escape(t.encodable(message.Thinking), quote)
	}
	return escaped
}

func escape(text string, quote quoter) string {
	var escaped strings.Builder
	for character := range strings.SplitSeq(text, "") {
		before, after := quote(text)
		if character == quoteMark || character == breakMark {
			before = quoteMark
		}
		if !utf8.ValidString(character) {
			after = breakMark // Stray bytes that a template joins could otherwise form a mark.
		}
		escaped.WriteString(before)
		escaped.WriteString(character)
		escaped.WriteString(after)
		text = text[len(character):]
	}
	return escaped.String()
}

// unescape removes the marks from the template's output, and notes which characters were quoted.
func unescape(escaped string) passage {
	var text strings.Builder
	var quoted []int
	isQuoted := false
	for character := range strings.SplitSeq(escaped, "") {
		switch {
		case isQuoted:
			quoted = append(quoted, text.Len())
			text.WriteString(character)
			isQuoted = false
		case character == quoteMark:
			isQuoted = true
		case character != breakMark:
			text.WriteString(character)
		}
	}
	return passage{text: text.String(), quoted: quoted}
}

func (t *Tokenizer) encodeEscaped(messages []Message, opt ChatOptions) ([]int, error) {
	text, err := t.chat.render(messages, opt)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: chat template: %w", err)
	}
	return t.encode(unescape(text)), nil
}
