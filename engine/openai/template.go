package openai

import (
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/grammar"
	"github.com/linattn/linattn/internal/toolcall"
	"github.com/linattn/linattn/tokenizer"
)

// A chatTemplate is a model's template, with what trial chats have shown that it can do.
type chatTemplate struct {
	tokenizer *tokenizer.Tokenizer

	takesLaterSystem bool // it writes a system message that is not the first message
	thinks           bool // an answer may start with thinking
	switchesThinking bool // it uses enable_thinking
	takesEffort      bool // it uses reasoning_effort

	calls    *toolcall.Form
	callsErr error // why calls is nil
}

func learnTemplate(t *tokenizer.Tokenizer) chatTemplate {
	// A chat that the template refuses has no text.
	render := func(messages []tokenizer.Message, variables map[string]any) string {
		ids, _ := t.EncodeChat(messages, tokenizer.ChatOptions{Variables: variables})
		text, _ := t.Decode(ids)
		return text
	}
	question := tokenizer.Message{Role: "user", Content: "Is it so?"}
	uses := func(variable string, one, another any) bool {
		chat := []tokenizer.Message{question}
		return render(chat, map[string]any{variable: one}) != render(chat, map[string]any{variable: another})
	}

	system := func(text string) tokenizer.Message { return tokenizer.Message{Role: "system", Content: text} }
	reply := tokenizer.Message{Role: "assistant", Content: "Quite so."}
	chat := []tokenizer.Message{system("Rule 1."), system("Rule 2."), question, reply, system("Rule 3."), question}
	text := render(chat, nil)
	isDropped := func(rule string) bool { return !strings.Contains(text, rule) }

	asked, _ := t.EncodeChat([]tokenizer.Message{question}, tokenizer.ChatOptions{})
	_, closingTag := t.ThinkingTags(asked)
	template := chatTemplate{
		tokenizer:        t,
		takesLaterSystem: !slices.ContainsFunc([]string{"Rule 1.", "Rule 2.", "Rule 3."}, isDropped),
		thinks:           closingTag != "",
		switchesThinking: uses("enable_thinking", true, false),
		takesEffort:      uses("reasoning_effort", "low", "high"),
	}
	template.calls, template.callsErr = toolcall.Learn(t)
	return template
}

// encode returns the prompt of a chat.
func (t chatTemplate) encode(messages []tokenizer.Message, opt tokenizer.ChatOptions) ([]int, error) {
	if !t.tokenizer.HasChatTemplate() {
		return nil, unsupported("messages", "this model has no chat template; use /v1/completions")
	}
	if !t.takesLaterSystem {
		messages = joinSystemMessages(messages)
	}
	usesTools := func(m tokenizer.Message) bool { return m.Role == "tool" || len(m.ToolCalls) > 0 }
	if slices.ContainsFunc(messages, usesTools) {
		if t.calls == nil {
			return nil, unsupported("messages", "they have a tool's call or result: %v", t.callsErr)
		}
		messages = t.calls.Restate(messages)
	}
	prompt, err := t.tokenizer.EncodeChat(messages, opt)
	if err != nil {
		return nil, invalid("messages", "%w", err)
	}
	return prompt, nil
}

// joinSystemMessages makes all the system messages of a chat into one at its start.
func joinSystemMessages(messages []tokenizer.Message) []tokenizer.Message {
	var texts []string
	var others []tokenizer.Message
	for _, m := range messages {
		if m.Role == "system" {
			texts = append(texts, m.Content)
		} else {
			others = append(others, m)
		}
	}
	if len(texts) == 0 {
		return messages
	}
	return slices.Insert(others, 0, tokenizer.Message{Role: "system", Content: strings.Join(texts, "\n\n")})
}

// offer returns what holds an answer to a request's tools and parses its calls, or nil if it may call none.
func (t chatTemplate) offer(tools toolset, content *grammar.Grammar) (*toolcall.Offer, error) {
	if len(tools.callable) == 0 {
		return nil, nil
	}
	if t.calls == nil {
		return nil, unsupported("tools", "%v", t.callsErr)
	}
	tools.choice.Content = content
	offer, err := t.calls.Offer(tools.callable, tools.choice)
	if err != nil {
		return nil, invalid("tools", "%w", err)
	}
	return offer, nil
}
