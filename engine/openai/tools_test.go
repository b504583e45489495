package openai

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/internal/test/puppet"
)

const tools = `"tools": [
	{"type": "function", "function": {"name": "write", "parameters": {"type": "object", "properties":
		{"text": {"type": "string"}, "code": {"type": "string"},
		"line": {"type": "integer"}, "tags": {"type": "array"}}}}},
	{"type": "function", "function": {"name": "turn", "strict": true, "parameters": {"type": "object", "properties":
		{"on": {"type": "boolean"}}, "required": ["on"], "additionalProperties": false}}}]`

// looseTools leave the answer free, since none is strict.
var looseTools = strings.Replace(tools, `"strict": true, `, "", 1)

func TestCallsInJSON(t *testing.T) {
	f := saying(t, "I will.", "\n<tool", "_call>\n{\"name\": \"wri", `te", "arguments": {"line": 2}}`, "\n</tool_call>",
		"\n<tool_call>\n", `{"name": "turn", "arguments": {"on": true}}`, "\n</tool_", "call>")
	both := outcome{content: "I will.", calls: []string{`write({"line":2})`, `turn({"on":true})`}, finish: "tool_calls"}
	assert.Equal(t, both, f.chat(hello, looseTools))
	assert.Equal(t, both, f.chat(hello, tools))
	assert.Equal(t, both.calls[:1], f.chat(hello, looseTools, `"parallel_tool_calls": false`).calls)

	cut := f.chat(hello, looseTools, `"max_tokens": 7`)
	assert.Equal(t, both.calls[:1], cut.calls, "half a call is no call")
	assert.Equal(t, "length", cut.finish)
	assert.Empty(t, f.chat(hello, looseTools, `"tool_choice": "none"`).calls)
	assert.Equal(t, f.prompt(hello), f.prompt(hello, looseTools, `"tool_choice": "none"`))
}

func TestCallsInXMLKeepTheirTypesAndWhiteSpace(t *testing.T) {
	f := start(t, puppet.Folder(t, puppet.XMLTemplate, "<tool_call>\n<function=write>\n",
		"<parameter=text>\n  two\n\n", "</parameter>\n<parameter=code>\n007\n", "</parameter>\n<parameter=line>\n7\n",
		"</parameter>\n<parameter=tags>\n[1]\n", "</parameter>\n</function>\n</tool_call>"), setup{})
	want := outcome{calls: []string{`write({"text":"  two\n","code":"007","line":7,"tags":[1]})`}, finish: "tool_calls"}
	assert.Equal(t, want, f.chat(hello, looseTools))
	assert.Contains(t, f.post(chatPath, object(hello, looseTools)).text, `"content":null`)
}

func TestACallInTheThinkingIsNotLost(t *testing.T) {
	const call = "<tool_call>\n" + `{"name": "turn", "arguments": {"on": false}}` + "\n</tool_call>"
	for _, pieces := range [][]string{{"Hm.\n", call}, {"Hm.\n", call, "\n</think>"}} {
		got := saying(t, pieces...).chat(hello, looseTools, thinks)
		got.thinking = strings.TrimSpace(got.thinking)
		assert.Equal(t, outcome{thinking: "Hm.", calls: []string{`turn({"on":false})`}, finish: "tool_calls"}, got)
	}
}

func TestToolChoiceForcesARandomModel(t *testing.T) {
	const turn = `{"type": "function", "function": {"name": "turn"}}`
	for _, template := range []string{puppet.JSONTemplate, puppet.XMLTemplate} {
		f := start(t, folder.CopyOf(t, hybridFolder).Write("chat_template.jinja", template).Dir, setup{})
		for _, choice := range []string{
			turn,
			`{"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [` + turn + `]}}`,
		} {
			got := f.chat(hello, tools, `"parallel_tool_calls": false, "tool_choice": `+choice)
			require.Len(t, got.calls, 1, got)
			assert.Regexp(t, `^turn\(\{"on":(true|false)\}\)$`, got.calls[0])
			assert.Equal(t, "tool_calls", got.finish)
		}
	}
}

func TestTheOrderOfToolsKeysDoesNotMatter(t *testing.T) {
	f := saying(t, "Hi")
	const usual = `[{"type": "function", "function": {"name": "f", "description": "<d>", ` +
		`"parameters": {"type": "object", "properties": {"z": {"type": "number", "maximum": 1.0}, ` +
		`"a": {"enum": [2, 1]}, "b": {}}, "required": ["z"]}}}]`
	const shuffled = `[{"function": {"parameters": {"required": ["z"], "properties": {"b": {}, "a": {"enum": [2, 1]},
		"z": {"maximum": 1.0, "type": "number"}}, "type": "object"},
		"description": "<d>", "name": "f"}, "type": "function"}]`
	first := f.whole(chatPath, hello, `"tools": `+usual).Usage
	second := f.whole(chatPath, hello, `"tools": `+shuffled).Usage
	assert.GreaterOrEqual(t, second.Details.Cached, first.Prompt-12)
	assert.Contains(t, f.prompt(hello, `"tools": `+shuffled), usual)
}

func TestATemplateWithoutToolsRefusesThem(t *testing.T) {
	f := start(t, hybridFolder, setup{})
	const called = `"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f"}}]}]`
	assert.Equal(t, "tools", *f.requireRefused(f.post(chatPath, object(hello, tools)), http.StatusBadRequest).Parameter)
	assert.Equal(t, "messages", *f.requireRefused(f.post(chatPath, object(called)), http.StatusBadRequest).Parameter)
	assert.NotEmpty(t, f.chat(hello, `"tools": [], "tool_choice": "auto", "max_tokens": 3`).content)
}
