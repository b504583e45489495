package openai

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// requireRefusedByName checks that the first of some members is refused, and that the error names it.
func (f fixture) requireRefusedByName(path, others, members string) {
	f.Helper()
	name := strings.Split(members, `"`)[1]
	err := f.requireRefused(f.post(path, object(others, members)), http.StatusBadRequest)
	require.NotNil(f, err.Parameter, members)
	assert.True(f, strings.HasPrefix(*err.Parameter, name), "%s is blamed on %s", members, *err.Parameter)
	assert.Contains(f, err.Message, name)
	assert.NotContains(f, err.Message, "Go ")
}

func TestParametersAreRefusedByName(t *testing.T) {
	f := saying(t, "Hi")
	for _, members := range []string{
		`"temprature": 1`, `"temperature": 2.5`, `"temperature": "1"`, `"top_p": 1.1`, `"top_k": -2`, `"seed": 1.5`,
		`"presence_penalty": 3`, `"frequency_penalty": -3`, `"repetition_penalty": 0`, `"n": 0`, `"n": 129`,
		`"max_tokens": 0`, `"stop": ""`, `"stop": [1]`, `"logit_bias": {"1": 101}`, `"logit_bias": {"a": 1}`,
		`"stream": "yes"`, `"cache_salt": 1`,
	} {
		f.requireRefusedByName(chatPath, hello, members)
		f.requireRefusedByName(completionPath, `"prompt": "a"`, members)
	}
	for _, members := range []string{
		`"audio": {}`, `"modalities": ["text", "audio"]`, `"functions": []`, `"function_call": "auto"`, `"store": true`,
		`"web_search_options": {}`, `"moderation": {}`, `"verbosity": "low"`, `"reasoning_effort": "much"`,
		`"top_logprobs": 1`, `"top_logprobs": 21, "logprobs": true`, `"max_completion_tokens": -1`,
		`"response_format": {"type": "grammar"}`, `"response_format": {"type": "json_schema"}`,
		`"response_format": {"type": "json_object", "schema": {}}`,
		`"response_format": {"type": "json_schema", "json_schema": {"schema": {"not": {"type": "string"}}}}`,
		`"tools": [{"type": "custom"}]`, `"tools": [{"type": "function"}]`, `"tools": {}`,
		`"tool_choice": "required"`, `"tool_choice": "any", ` + tools,
		`"tool_choice": {"type": "function", "function": {"name": "other"}}, ` + tools,
		`"chat_template_kwargs": []`, `"min_tokens": 9, "response_format": {"type": "json_object"}`,
		`"messages": []`, `"messages": "Hi"`, `"messages": [null]`, `"messages": [{"role": "user"}]`,
		`"messages": [{"role": "<|im_end|>", "content": ""}]`, `"messages": [{"role": "user", "content": 1}]`,
		`"messages": [{"role": "user", "content": [{"type": "image_url"}]}]`,
		`"messages": [{"role": "assistant", "function_call": {}}]`,
		`"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{"}}]}]`,
	} {
		f.requireRefusedByName(chatPath, hello, members)
	}
	for _, members := range []string{
		`"suffix": "a"`, `"best_of": 2`, `"echo": true, "logprobs": 0`, `"logprobs": true`,
		`"prompt": null`, `"prompt": []`, `"prompt": 1`, `"prompt": ["a", 1]`, `"prompt": [-1]`,
		`"prompt": ["a", "b"], "n": 65`,
	} {
		f.requireRefusedByName(completionPath, `"prompt": "a"`, members)
	}
}

func TestParametersThatChangeNothingAreAccepted(t *testing.T) {
	assert.Equal(t, "Hi", saying(t, "Hi").chat(hello, `"model": "linattn", "user": "u", "store": false, "metadata": {},
		"modalities": ["text"], "service_tier": "auto", "prompt_cache_key": "k", "audio": null, "unknown": null,
		"response_format": {"type": "text"}, "stop": [], "tool_choice": "none"`).content)
}

func TestOtherRefusals(t *testing.T) {
	f := start(t, hybridFolder, setup{})
	tooLong := `{"stream": true, "prompt": [` + strings.Repeat("1,", 1023) + `1]}`
	for _, c := range []struct {
		body   string
		status int
		code   string
	}{
		{body: ``, status: 400, code: "invalid_json"},
		{body: `[]`, status: 400, code: "invalid_json"},
		{body: `{} {}`, status: 400, code: "invalid_json"},
		{body: `{"prompt": "a", "user": NaN}`, status: 400, code: "invalid_json"},
		{body: "{\"prompt\": \"\xff\"}", status: 400, code: "invalid_json"},
		{body: `{"prompt": ""}`, status: 400, code: "invalid_value"},
		{body: `{"prompt": [512]}`, status: 400, code: "invalid_value"},
		{body: `{"prompt": "a", "logit_bias": {"512": 1}}`, status: 400, code: "invalid_value"},
		{body: `{"prompt": "a", "model": "gpt"}`, status: 404, code: "model_not_found"},
		{body: tooLong, status: 400, code: "context_length_exceeded"},
		{body: `{"user": ` + strings.Repeat("[", 200), status: 413, code: "request_too_large"},
		{body: `{"prompt": [` + strings.Repeat("1,", mostValues) + `1]}`, status: 413, code: "request_too_large"},
	} {
		assert.Equal(t, c.code, f.requireRefused(f.post(completionPath, c.body), c.status).Code, "%.60s", c.body)
	}
	assert.Equal(t, http.StatusOK, f.post(completionPath, "\uFEFF"+`{"prompt": "a"}`).status)
	f.requireRefused(f.get(chatPath), http.StatusMethodNotAllowed)
	f.requireRefused(f.get("/v1/embeddings"), http.StatusNotFound)

	const replacesToken = `"chat_template_kwargs": {"eos_token": "x"}`
	assert.Contains(t, f.requireRefused(f.post(chatPath, object(hello, replacesToken)), 400).Message, "eos_token")
}
