package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/tokenizer"
)

const assistant = "assistant"

var roles = []string{"system", "developer", "user", assistant, "tool"}

// A message is one turn of a chat.
type message struct {
	tokenizer.Message
	isLearned bool // Only an answer can be.
}

// takeMessages takes a list of messages from a record.
func takeMessages(record object, key string) ([]message, error) {
	var list []json.RawMessage
	if err := record.take(key, &list, "a list of messages"); err != nil {
		return nil, err
	}
	messages := make([]message, len(list))
	for i, data := range list {
		if err := messages[i].parse(data); err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", key, i, err)
		}
	}
	return messages, nil
}

// parse refuses any key that it does not know, since a chat template could have read it.
func (m *message) parse(data []byte) error {
	fields, err := parseObject(data)
	if err != nil {
		return err
	}
	if !fields.has("role") {
		return errors.New(`it has no "role"`)
	}
	if !fields.has("content") && !fields.has("tool_calls") {
		return errors.New(`it has no "content"`)
	}
	thinkingKey := "reasoning_content"
	if !fields.has(thinkingKey) {
		thinkingKey = "thinking"
	}
	weight := 1.0 // OpenAI's format leaves an answer out of the loss with a 0.
	err = errors.Join(
		fields.take("role", &m.Role, "a string"),
		fields.take("content", (*content)(&m.Content), `a string, or a list of parts of the type "text"`),
		fields.take(thinkingKey, &m.Thinking, "a string"),
		fields.take("tool_calls", &m.ToolCalls, "a list of calls"),
		fields.take("name", &m.Name, "a string"),
		fields.take("tool_call_id", &m.ToolCallID, "a string"),
		fields.take("weight", &weight, "0 or 1"),
	)
	isNameless := func(call tokenizer.ToolCall) bool { return call.Function.Name == "" }
	switch {
	case err != nil:
		return err
	case !slices.Contains(roles, m.Role):
		return fmt.Errorf(`"role" is %.40q, want one of %q`, m.Role, roles)
	case weight != 0 && weight != 1:
		return fmt.Errorf(`"weight" is %v, want 0 or 1`, weight)
	case slices.ContainsFunc(m.ToolCalls, isNameless):
		return errors.New(`a call has no name, want {"function": {"name": …, "arguments": …}}`)
	case len(fields) > 0:
		return fmt.Errorf("the key %.40q is not supported; remove it", fields.keys()[0])
	}
	m.isLearned = m.Role == assistant && weight == 1
	return nil
}

// A content is a message's text. Its JSON is a string, or a list of parts that are joined.
type content string

// UnmarshalJSON refuses a part that is not text, such as an image.
func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Type string
		Text *string
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var joined []byte
	for _, part := range parts {
		if part.Type != "text" || part.Text == nil {
			return errors.New("a part is not text")
		}
		joined = append(joined, *part.Text...)
	}
	*c = content(joined)
	return nil
}
