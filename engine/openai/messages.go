package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/linattn/linattn/tokenizer"
)

// An inputMessage is a message as clients send it. They often send back all of an earlier answer, with members of
// their own, so a member that is not known here is left out: no template would see it anyway.
type inputMessage struct {
	Role       string               `json:"role"`
	Content    *content             `json:"content"`
	Refusal    string               `json:"refusal"`
	Thinking   string               `json:"reasoning_content"`
	Reasoning  string               `json:"reasoning"` // another name for the same
	ToolCalls  []tokenizer.ToolCall `json:"tool_calls"`
	Name       string               `json:"name"`
	ToolCallID string               `json:"tool_call_id"`

	// These are refused.
	Audio        json.RawMessage `json:"audio"`
	FunctionCall json.RawMessage `json:"function_call"`
}

// content is a string, or a list of parts, which are joined by line breaks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Type    string  `json:"type"`
		Text    *string `json:"text"`
		Refusal *string `json:"refusal"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var texts []string
	for _, part := range parts {
		text := cmp.Or(part.Text, part.Refusal)
		switch {
		case part.Type != "text" && part.Type != "refusal":
			return fmt.Errorf("its content has a part of type %.40q, and only text is supported", part.Type)
		case text == nil:
			return errors.New("a part of its content has no text")
		}
		texts = append(texts, *text)
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

func readMessages(p *parameters) []tokenizer.Message {
	var list []json.RawMessage
	p.take("messages", &list)
	if len(list) == 0 {
		p.fail(invalid("messages", "want at least one message"))
	}
	var messages []tokenizer.Message
	for i, data := range list {
		message, err := readMessage(fmt.Sprintf("messages[%d]", i), data)
		if err != nil {
			p.fail(err)
			return nil
		}
		messages = append(messages, message)
	}
	return messages
}

func readMessage(name string, data json.RawMessage) (tokenizer.Message, error) {
	var m inputMessage
	if err := decode(name, data, &m); err != nil {
		return tokenizer.Message{}, err
	}
	if err := m.check(name); err != nil {
		return tokenizer.Message{}, err
	}
	message := tokenizer.Message{
		Role:       m.Role,
		Content:    m.Refusal,
		Thinking:   cmp.Or(m.Thinking, m.Reasoning),
		ToolCalls:  m.ToolCalls,
		Name:       m.Name,
		ToolCallID: m.ToolCallID,
	}
	if m.Content != nil && *m.Content != "" {
		message.Content = string(*m.Content)
	}
	if m.Role == "developer" {
		message.Role = "system" // It is OpenAI's newer name for that, and few templates know it.
	}
	return message, nil
}

func (m inputMessage) check(name string) error {
	switch m.Role {
	case "assistant":
	case "system", "developer", "user", "tool":
		if m.Content == nil {
			return invalid(name, "its content is missing")
		}
		if len(m.ToolCalls) > 0 {
			return invalid(name, "only the assistant can call tools")
		}
	default:
		return invalid(name, "its role is %.40q, want system, developer, user, assistant or tool", m.Role)
	}
	switch {
	case !isMissing(m.Audio):
		return unsupported(name, "audio is not supported")
	case !isMissing(m.FunctionCall):
		return unsupported(name, "function_call is not supported; use tool_calls")
	}
	return nil
}
