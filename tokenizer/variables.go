package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/jinja"
)

// sharedSource is the source of users' text that belongs to no message: tools, documents and users' variables.
const sharedSource = -1

// sourceOf returns the source of the text in the message at an index. Later messages have greater ones.
func sourceOf(index int) int {
	return jinja.Own + 1 + index
}

// usualRoles count as the template's own text, since some templates build a special token such as <|user|>.
var usualRoles = []string{"system", "developer", "user", "assistant", "tool", "function", "ipython", "observation"}

// bytesPerMessage is what a message or a tool call adds to the size of a chat, beside its text. The limits on
// a template grow with that size.
const bytesPerMessage = 512

// A templateInput turns a chat into the variables that transformers' apply_chat_template gives a template.
type templateInput struct {
	tokenizer *Tokenizer
	bytes     int64 // the size of the chat so far
}

func (in *templateInput) variables(messages []Message, opt ChatOptions) (map[string]jinja.Value, error) {
	variables := map[string]jinja.Value{"tools": jinja.None, "documents": jinja.None}
	for name, token := range in.tokenizer.chat.namedTokens {
		variables[name] = jinja.NewText(token.Content, jinja.Own)
	}
	for name, value := range opt.Variables {
		if name == "messages" || name == "add_generation_prompt" {
			return nil, fmt.Errorf("variables: %s is set by the chat and its other options, so leave it out", name)
		}
		source := jinja.Own
		if name == "tools" || name == "documents" {
			source = sharedSource
		}
		converted, err := in.asJSON(value, source)
		if err != nil {
			return nil, fmt.Errorf("variables: %s: %w", name, err)
		}
		variables[name] = converted
	}
	if err := in.addTools(variables, opt.Tools); err != nil {
		return nil, fmt.Errorf("tools: %w", err)
	}

	list := make(jinja.List, len(messages))
	for i, message := range messages {
		converted, err := in.message(message, sourceOf(i))
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		list[i] = converted
	}
	variables["messages"] = list
	variables["add_generation_prompt"] = !opt.NoGenerationPrompt
	return variables, in.addUserVariables(variables, opt.UserVariables)
}

func (in *templateInput) addUserVariables(variables map[string]jinja.Value, values map[string]any) error {
	for name, value := range values {
		old, isSet := variables[name]
		mayBeGiven := name == "documents" && old == jinja.None
		if isSet && !mayBeGiven {
			return fmt.Errorf("variables: %s is set by the chat or the model, so leave it out", name)
		}
		converted, err := in.asJSON(value, sharedSource)
		if err != nil {
			return fmt.Errorf("variables: %s: %w", name, err)
		}
		variables[name] = converted
	}
	return nil
}

func (in *templateInput) addTools(variables map[string]jinja.Value, tools any) error {
	converted, err := in.asJSON(tools, sharedSource)
	if err != nil || converted == jinja.None {
		return err
	}
	list, isList := converted.(jinja.List)
	if !isList || slices.ContainsFunc(list, isNoObject) {
		return errors.New("they must be a list of JSON objects")
	}
	if variables["tools"] != jinja.None {
		return errors.New("they are given both in Tools and in Variables")
	}
	variables["tools"] = list
	return nil
}

func isNoObject(value jinja.Value) bool {
	_, isObject := value.(*jinja.Dict)
	return !isObject
}

func (in *templateInput) asJSON(value any, source int) (jinja.Value, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return in.fromJSON(data, source)
}

func (in *templateInput) fromJSON(data []byte, source int) (jinja.Value, error) {
	in.bytes += int64(len(data))
	return jinja.FromJSON(data, source)
}

func (in *templateInput) text(text string, source int) jinja.Text {
	in.bytes += int64(len(text))
	return jinja.NewText(in.tokenizer.encodable(text), source)
}

// setOptional leaves out a field that is empty, since templates ask whether it is defined.
func (in *templateInput) setOptional(dict *jinja.Dict, key, text string, source int) {
	if text != "" {
		dict.Set(field(key), in.text(text, source))
	}
}

func field(key string) jinja.Text {
	return jinja.NewText(key, jinja.Own)
}

func (in *templateInput) message(m Message, source int) (*jinja.Dict, error) {
	roleSource := source
	if slices.Contains(usualRoles, m.Role) {
		roleSource = jinja.Own
	}
	in.bytes += bytesPerMessage
	dict := &jinja.Dict{}
	in.setOptional(dict, "thinking", m.Thinking, source) // transformers gives the thinking under this name too.
	dict.Set(field("role"), in.text(m.Role, roleSource))
	dict.Set(field("content"), in.text(m.Content, source))
	in.setOptional(dict, "reasoning_content", m.Thinking, source)

	var calls jinja.List
	for _, call := range m.ToolCalls {
		converted, err := in.toolCall(call, source)
		if err != nil {
			return nil, fmt.Errorf("the call of %q: %w", call.Function.Name, err)
		}
		calls = append(calls, converted)
	}
	if len(calls) > 0 {
		dict.Set(field("tool_calls"), calls)
	}
	in.setOptional(dict, "name", m.Name, source)
	in.setOptional(dict, "tool_call_id", m.ToolCallID, source)
	return dict, nil
}

func (in *templateInput) toolCall(call ToolCall, source int) (*jinja.Dict, error) {
	const callType = "function"
	if call.Type != "" && call.Type != callType {
		return nil, fmt.Errorf("its type is %q, and only %q is supported", call.Type, callType)
	}
	arguments, err := in.arguments(call.Function.Arguments, source)
	if err != nil {
		return nil, fmt.Errorf("its arguments: %w", err)
	}
	function := &jinja.Dict{}
	function.Set(field("name"), in.text(call.Function.Name, source))
	function.Set(field("arguments"), arguments)

	in.bytes += bytesPerMessage
	dict := &jinja.Dict{}
	in.setOptional(dict, "id", call.ID, source)
	dict.Set(field("type"), field(callType))
	dict.Set(field("function"), function)
	return dict, nil
}

func (in *templateInput) arguments(data json.RawMessage, source int) (jinja.Value, error) {
	var quoted string // It stays empty for null.
	if json.Unmarshal(data, &quoted) == nil {
		data = json.RawMessage(quoted)
	}
	if len(data) == 0 {
		return &jinja.Dict{}, nil
	}
	arguments, err := in.fromJSON(data, source)
	if err == nil && isNoObject(arguments) {
		return nil, errors.New("they must be a JSON object")
	}
	return arguments, err
}
