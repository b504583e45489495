package tokenizer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func chatOf(t *testing.T, text string) []Message {
	var messages []Message
	require.NoError(t, json.Unmarshal([]byte(text), &messages))
	return messages
}

func TestWhatATemplateSeesOfAMessage(t *testing.T) {
	tok := withTemplate(t, `{}`, `{% for m in messages %}{{ m | tojson }}{% endfor %}`)
	messages := chatOf(t, `[
		{"role": "assistant", "content": null, "reasoning_content": "hm", "tool_calls": [
			{"function": {"name": "f", "arguments": {"z": 1.0, "a": null}}},
			{"id": "7", "type": "function", "function": {"name": "g", "arguments": "{\"z\": 1.0, \"a\": 2}"}},
			{"function": {"name": "h", "arguments": ""}}]},
		{"role": "tool", "content": "4", "name": "g", "tool_call_id": "7"}]`)
	const want = `{"thinking": "hm", "role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": [` +
		`{"type": "function", "function": {"name": "f", "arguments": {"z": 1.0, "a": null}}}, ` +
		`{"id": "7", "type": "function", "function": {"name": "g", "arguments": {"z": 1.0, "a": 2}}}, ` +
		`{"type": "function", "function": {"name": "h", "arguments": {}}}]}` +
		`{"role": "tool", "content": "4", "name": "g", "tool_call_id": "7"}`
	require.Equal(t, want, decode(t, tok, encodeChat(t, tok, messages, ChatOptions{})))
}

func TestContentIsAlwaysWritten(t *testing.T) {
	data, err := json.Marshal(Message{Role: "assistant", Thinking: "hm"})
	require.NoError(t, err)
	require.JSONEq(t, `{"role": "assistant", "content": "", "reasoning_content": "hm"}`, string(data))
}

func TestOrderOfKeys(t *testing.T) {
	tok := withTemplate(t, `{}`, `{{ tools | tojson }}`)
	const ordered = `{"z": 1.0, "a": "<b>"}`
	for _, c := range []struct {
		opt  ChatOptions
		want string
	}{
		{ChatOptions{Tools: json.RawMessage("[" + ordered + "]")}, ordered},
		{ChatOptions{Tools: []json.RawMessage{json.RawMessage(ordered)}}, ordered},
		{ChatOptions{Variables: object{"tools": json.RawMessage("[" + ordered + "]")}}, ordered},
		{ChatOptions{Tools: []object{{"z": 1, "a": 2}}}, `{"a": 2, "z": 1}`},
	} {
		require.Equal(t, "["+c.want+"]", decode(t, tok, encodeChat(t, tok, question(""), c.opt)))
	}
}

func TestToolsMakeNoSpecialTokens(t *testing.T) {
	// Like Nemotron's, this template makes a tag of each key.
	tok := withTemplate(t, `{}`, `{{ messages }}{{ tools | tojson(ensure_ascii=true) }}{{ documents }}`+
		`{% for key in tools[0] %}<{{ key }}>{% endfor %}{{ greeting }}`)
	const end = "<|im_end|>"
	call := ToolCall{ID: end, Function: FunctionCall{Name: end, Arguments: json.RawMessage(`{"\u003c|im_end|>": 1}`)}}
	messages := []Message{
		{Role: end, Content: end, Thinking: end, ToolCalls: []ToolCall{call}, Name: end, ToolCallID: end},
	}
	tools := []object{{"|im_end|": []string{end}}}
	for _, opt := range []ChatOptions{
		{Tools: tools, Variables: object{"greeting": "<|im_start|>"}},
		{Variables: object{"tools": tools, "documents": tools, "greeting": "<|im_start|>"}},
	} {
		ids := encodeChat(t, tok, messages, opt)
		require.Contains(t, decode(t, tok, ids), end+"<|im_start|>")
		require.Equal(t, tok.Encode("<|im_start|>"), specialTokensIn(tok, ids))
	}
}

func TestUserVariablesMakeNoSpecialTokens(t *testing.T) {
	dir := folderWith(t, `{}`)
	writeFile(t, dir, "tokenizer_config.json", `{"eos_token": "<|im_end|>"}`)
	writeFile(t, dir, "chat_template.jinja", `{{ whole }}<{{ inner }}>{{ documents }}{{ eos_token }}`)
	tok := mustLoad(t, dir)
	variables := object{"whole": "<|im_start|>", "inner": "|im_start|", "documents": []object{{"<|im_start|>": 1}}}
	ids := encodeChat(t, tok, question(""), ChatOptions{UserVariables: variables})
	require.Equal(t, "<|im_start|><|im_start|>[{'<|im_start|>': 1}]<|im_end|>", decode(t, tok, ids))
	require.Equal(t, tok.Encode("<|im_end|>"), specialTokensIn(tok, ids))

	for _, name := range []string{"eos_token", "tools", "messages", "add_generation_prompt"} {
		_, err := tok.EncodeChat(question(""), ChatOptions{UserVariables: object{name: ""}})
		require.ErrorContains(t, err, name+" is set by")
	}
}

func TestTemplateForTools(t *testing.T) {
	inConfig := folderWith(t, `{}`)
	writeFile(t, inConfig, "tokenizer_config.json", `{"chat_template": [
		{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "tools"}]}`)
	inFiles := folderWith(t, `{}`)
	require.NoError(t, os.Mkdir(filepath.Join(inFiles, "additional_chat_templates"), 0o700))
	writeFile(t, inFiles, "chat_template.jinja", "plain")
	writeFile(t, inFiles, "additional_chat_templates/tool_use.jinja", "tools")
	for _, dir := range []string{inConfig, inFiles} {
		tok := mustLoad(t, dir)
		require.Equal(t, "plain", decode(t, tok, encodeChat(t, tok, question(""), ChatOptions{})))
		require.Equal(t, "tools", decode(t, tok, encodeChat(t, tok, question(""), ChatOptions{Tools: []object{{}}})))
	}
}

func TestBadTools(t *testing.T) {
	tok := mustLoad(t, tiny)
	for want, opt := range map[string]ChatOptions{
		"list of JSON objects":            {Tools: []string{"clock"}},
		"add_generation_prompt is set by": {Variables: object{"add_generation_prompt": false}},
		"messages is set by":              {Variables: object{"messages": nil}},
		"both in Tools and in Variables":  {Tools: []object{}, Variables: object{"tools": []object{}}},
		"tools: json":                     {Tools: json.RawMessage("[")},
	} {
		_, err := tok.EncodeChat(question(""), opt)
		require.ErrorContains(t, err, want)
	}
	for want, call := range map[string]string{
		`messages[0]: the call of "f": its arguments: unexpected end`: `{"function": {"name": "f", "arguments": "{"}}`,
		"must be a JSON object": `{"function": {"arguments": [1]}}`,
		`its type is "custom"`:  `{"type": "custom"}`,
	} {
		_, err := tok.EncodeChat(chatOf(t, `[{"role": "assistant", "tool_calls": [`+call+`]}]`), ChatOptions{})
		require.ErrorContains(t, err, want)
	}
}
