package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/linattn/linattn/internal/jinja"
)

// ChatOptions are the settings of [Tokenizer.EncodeChat]. The zero value prompts the model to answer.
//
// Tools and Variables reach the template as encoding/json would write them. So a map's keys are sorted,
// while a [encoding/json.RawMessage] keeps the order of its keys, and a number such as 1.0.
type ChatOptions struct {
	_ struct{}

	// NoGenerationPrompt leaves out the opening of the assistant's next turn.
	NoGenerationPrompt bool

	// ContinueFinalMessage ends the ids right after the content of the last message, so that the model goes on
	// with it. No new turn is opened.
	ContinueFinalMessage bool

	// Tools is a list of the definitions of the tools that the model may call, as JSON Schemas.
	Tools any

	// Variables are passed to the template, for example {"enable_thinking": false}. Special tokens in them count,
	// as they do in the template itself, except in "tools", which may stand for Tools, and in "documents".
	Variables map[string]any

	// UserVariables are variables that come from a user. As with messages, nothing in them becomes a special token.
	// They cannot replace any other variable, such as "tools" or "eos_token".
	UserVariables map[string]any
}

// HasChatTemplate reports whether the folder has a chat template, which [Tokenizer.EncodeChat] needs.
func (t *Tokenizer) HasChatTemplate() bool {
	return t.chat != nil
}

// EncodeChat renders messages with the folder's chat template, and returns the ids that transformers'
// apply_chat_template gives, except that nothing in a message or a tool becomes a special token.
//
// A longer chat need not extend a shorter one's ids: Qwen's template drops the thinking from earlier
// answers. To resume a chat, keep the model's state after the ids that NoGenerationPrompt gives, and
// keep those ids to check that the next prompt starts with them.
func (t *Tokenizer) EncodeChat(messages []Message, opt ChatOptions) ([]int, error) {
	prompt, err := t.prompt(messages, opt)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t.encode(prompt), nil
}

func (t *Tokenizer) prompt(messages []Message, opt ChatOptions) (passage, error) {
	if opt.ContinueFinalMessage && len(messages) > 0 {
		return t.promptToContinue(messages, opt)
	}
	text, err := t.render(messages, opt)
	return t.quote(text), err
}

// continuationMark is put after the content to continue, as in transformers. Its space shows whether the
// template trims that content.
const continuationMark = "CONTINUE_FINAL_MESSAGE_TAG "

func (t *Tokenizer) promptToContinue(messages []Message, opt ChatOptions) (passage, error) {
	messages = slices.Clone(messages)
	last := &messages[len(messages)-1]
	content := strings.TrimSpace(t.encodable(last.Content))
	last.Content += continuationMark
	opt.NoGenerationPrompt = true
	text, err := t.render(messages, opt)
	if err != nil {
		return passage{}, err
	}

	whole := t.quote(text)
	end := strings.LastIndex(whole.text, strings.TrimSpace(continuationMark))
	if end < 0 || !strings.Contains(whole.text, content) {
		return passage{}, errors.New("the last message cannot be continued, since the chat template rewrites it")
	}
	trimsContent := !strings.HasPrefix(whole.text[end:], continuationMark)
	if trimsContent {
		end = len(strings.TrimRightFunc(whole.text[:end], unicode.IsSpace))
	}
	return whole.slice(0, end), nil
}

// A template may write this much, which is far more than any real one does. Encoding takes time and memory too.
const (
	outputAllowance    = 1 << 20
	outputPerInputByte = 16
)

// render runs the template. Each message's bytes in the result have the source that [sourceOf] gives.
func (t *Tokenizer) render(messages []Message, opt ChatOptions) (jinja.Text, error) {
	if !t.HasChatTemplate() {
		return jinja.Text{}, errors.New("the folder has no chat template")
	}
	if len(messages) == 0 {
		return jinja.Text{}, errors.New("the chat has no messages")
	}
	input := &templateInput{tokenizer: t}
	variables, err := input.variables(messages, opt)
	if err != nil {
		return jinja.Text{}, err
	}
	template, err := t.chat.choose(variables["tools"])
	if err != nil {
		return jinja.Text{}, fmt.Errorf("chat template: %w", err)
	}
	text, err := template.Render(variables, input.bytes)
	if err != nil {
		return jinja.Text{}, fmt.Errorf("chat template: %w", err)
	}
	limit := outputAllowance + outputPerInputByte*input.bytes
	if int64(len(text.String())) > limit {
		return jinja.Text{}, fmt.Errorf("chat template: it writes more than this chat's limit of %d bytes", limit)
	}
	return text, nil
}

// quote marks users' text in a rendered chat, so that only the template's own text can spell a special token.
// It marks each character that could start one. It also marks the first of each span, since a token could start
// before that, as when the template puts "<" and ">" around the name of a tool's parameter.
func (t *Tokenizer) quote(text jinja.Text) passage {
	p := passage{text: text.String()}
	for _, span := range text.Spans() {
		for offset, r := range p.text[span.Start:span.End] {
			if offset == 0 || t.added.mayOpenSpecial(r) {
				p.quoted = append(p.quoted, span.Start+offset)
			}
		}
	}
	return p
}
