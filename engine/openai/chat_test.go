package openai

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/test/puppet"
	"github.com/linattn/linattn/model"
)

const thinks = `"chat_template_kwargs": {"enable_thinking": true}`

var varying = regexp.MustCompile(`"id":"(chat)?cmpl-\w+",("object":"[\w.]+"),"created":\d+`)

// steady removes a response's id and time.
func steady(text string) string { return varying.ReplaceAllString(text, "$2") }

func TestFormOfAChat(t *testing.T) {
	f := saying(t, "Hi", " <there>")
	const usage = `"usage": {"prompt_tokens": 25, "completion_tokens": 2, "total_tokens": 27,
		"prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": {"reasoning_tokens": 0}}`
	assert.JSONEq(t, `{"object": "chat.completion", "model": "linattn", `+usage+`, "choices": [{"index": 0,
		"message": {"role": "assistant", "content": "Hi <there>", "refusal": null},
		"logprobs": null, "finish_reason": "stop"}]}`, steady(f.post(chatPath, object(hello)).text))

	const envelope = `"object": "chat.completion.chunk", "model": "linattn"`
	chunk := func(delta, reason string) string {
		choice := object(`"index": 0, "logprobs": null, "delta": `+delta, `"finish_reason": `+reason)
		return object(envelope, `"usage": null, "choices": [`+choice+`]`)
	}
	want := []string{
		chunk(`{"role": "assistant"}`, `null`),
		chunk(`{"content": "Hi"}`, `null`),
		chunk(`{"content": " <there>"}`, `null`),
		chunk(`{}`, `"stop"`),
		object(envelope, usage, `"choices": []`),
	}
	events := f.events(chatPath, hello, `"cache_salt": "cold", "stream_options": {"include_usage": true}`)
	require.Len(t, events, len(want))
	for i, event := range events {
		assert.JSONEq(t, want[i], steady(event))
		assert.Equal(t, varying.FindString(events[0]), varying.FindString(event))
	}
	assert.NotContains(t, strings.Join(f.events(chatPath, hello), ""), "usage")
}

func TestTurnsGetTheAnswersOfTransformersFromTheCache(t *testing.T) {
	var want struct{ Prompts, System []string }
	require.NoError(t, checkpoint.ReadJSON(hybridFolder+"/answers.json", &want))
	require.NotEmpty(t, want.Prompts)
	f := start(t, hybridFolder, setup{})
	messages := []map[string]string{{"role": "system", "content": "Be brief."}}
	var earlier int
	for turn, prompt := range want.Prompts {
		messages = append(messages, map[string]string{"role": "user", "content": prompt})
		list, err := json.Marshal(messages)
		require.NoError(t, err)
		response := f.whole(chatPath, `"max_completion_tokens": 12, "messages": `+string(list))
		assert.Equal(t, []outcome{{content: want.System[turn], finish: "length"}}, outcomesOf(t, response))
		assert.GreaterOrEqual(t, response.Usage.Details.Cached, earlier-32)
		earlier = response.Usage.Prompt
		messages = append(messages, map[string]string{"role": "assistant", "content": want.System[turn]})
	}
}

func TestThinking(t *testing.T) {
	f := saying(t, "Let me ", "see.", "\n</th", "ink>", "\n\n", "Write ", "</think>", " to end it.")
	assert.Equal(t, outcome{thinking: "Let me see.", content: "Write </think> to end it.", finish: "stop"},
		f.chat(hello, thinks), "a quoted tag must not cut the answer")
	assert.Equal(t, 5, f.whole(chatPath, hello, thinks).Usage.CompletionDetails.Thinking)

	assert.Equal(t, outcome{thinking: "Let me see.", finish: "length"},
		f.chat(hello, thinks, `"max_tokens": 2`), "unfinished thinking is no answer")
	assert.Equal(t, outcome{thinking: "Let me see.\n</th", finish: "length"},
		f.chat(hello, thinks, `"max_tokens": 3`), "what was held back is thinking too")
	assert.Equal(t, 3, f.whole(chatPath, hello, thinks, `"max_tokens": 3`).Usage.CompletionDetails.Thinking)
}

func TestReasoningEffort(t *testing.T) {
	switched := start(t, puppet.Folder(t, "{{ enable_thinking }}.", "Hi"), setup{})
	assert.Equal(t, "False.", switched.prompt(hello, `"reasoning_effort": "none"`))
	switched.requireRefusedByName(chatPath, hello, `"reasoning_effort": "high"`)
	switched.requireRefusedByName(chatPath, hello, `"reasoning_effort": "none", `+thinks)

	levelled := start(t, puppet.Folder(t, "{{ reasoning_effort }}.", "Hi"), setup{})
	assert.Equal(t, "high.", levelled.prompt(hello, `"reasoning_effort": "high"`))

	neverThinks := start(t, puppet.Folder(t, "Say.", "Hi"), setup{})
	assert.Equal(t, "Say.", neverThinks.prompt(hello, `"reasoning_effort": "none"`))
	alwaysThinks := start(t, puppet.Folder(t, "Say.{% if add_generation_prompt %}<think>{% endif %}", "Hi"), setup{})
	alwaysThinks.requireRefusedByName(chatPath, hello, `"reasoning_effort": "none"`)
}

func TestStopStrings(t *testing.T) {
	f := saying(t, "One E", "ND", " two")
	assert.Equal(t, outcome{content: "One ", finish: "stop"}, f.chat(hello, `"stop": "END"`), "no start may leak")
	assert.Equal(t, outcome{content: "One END", finish: "stop"}, f.chat(hello, `"stop": ["ENDS", " t"]`))
	assert.Equal(t, outcome{content: "One E", finish: "length"}, f.chat(hello, `"stop": "END", "max_tokens": 1`))

	f = saying(t, "To the E", "</think>", "ND")
	assert.Equal(t, outcome{thinking: "To the E", content: "ND", finish: "stop"},
		f.chat(hello, thinks, `"stop": "END"`), "what is held back must stay in its own field")
}

func TestLogProbsAreThoseOfTheContent(t *testing.T) {
	f := saying(t, "Hm", "</think>", "\n\n", "\xe2\x82", "\xac5", " E", "ND")
	members := []string{hello, thinks, `"stop": " END", "logprobs": true, "top_logprobs": 2`}
	for _, response := range []wireResponse{f.whole(chatPath, members...), f.joined(chatPath, members...)} {
		require.Equal(t, "€5", response.Choices[0].Message.Content)
		tokens := response.Choices[0].LogProbs.Content
		require.Len(t, tokens, 2)
		assert.Equal(t, `\xe2\x82`, tokens[0].Token)
		assert.Equal(t, "€5", string(tokens[0].Bytes)+string(tokens[1].Bytes))
		for _, token := range tokens {
			require.Len(t, token.Top, 2)
			assert.Equal(t, token.Token, token.Top[0].Token)
			assert.InDelta(t, 0, token.LogProb, 1e-5)
			assert.InDelta(t, -4*math.Sqrt(32), token.Top[1].LogProb, 1e-2)
		}
	}
}

func TestChoicesAndSeeds(t *testing.T) {
	f := start(t, hybridFolder, setup{})
	const drawn = hello + `, "temperature": 2, "max_tokens": 8`
	first := f.whole(chatPath, drawn, `"seed": -1, "n": 3`)
	alone := f.whole(chatPath, drawn, `"seed": -1, "cache_salt": "cold"`)
	assert.Equal(t, alone.Usage.Prompt, first.Usage.Prompt, "the prompt counts once")
	assert.Zero(t, first.Usage.Details.Cached, "it was read for this request")
	assert.Equal(t, 24, first.Usage.Completion)

	choices := f.outcomes(chatPath, drawn, `"seed": -1, "n": 3`)
	assert.Equal(t, outcomesOf(t, first), choices)
	assert.Equal(t, outcomesOf(t, alone), choices[:1])
	assert.NotEqual(t, choices[0], choices[1])
	assert.NotEqual(t, choices[1], f.chat(drawn, `"seed": 0`))
	assert.NotEqual(t, f.whole(chatPath, drawn).Choices, f.whole(chatPath, drawn).Choices, "the default seed is random")
}

func TestMoreChoicesThanStreams(t *testing.T) {
	s := setup{}
	s.engine.Streams = 1
	f := start(t, puppet.Folder(t, puppet.JSONTemplate, "Hi"), s)
	for _, o := range f.outcomes(chatPath, hello, `"n": 3, "logit_bias": {"97": 100}, "max_tokens": 300`) {
		assert.Equal(t, outcome{content: strings.Repeat("a", 300), finish: "length"}, o)
	}
}

func TestSamplingParametersReachTheEngine(t *testing.T) {
	defaults := model.Sampling{Temperature: 0.6, TopK: 20, TopP: 0.9, Bias: map[int]float64{1: 1, 2: 2}}
	defaults.StopStrings = []string{"User:"}
	f := start(t, puppet.Folder(t, puppet.JSONTemplate, "Hi"), setup{api: Options{Sampling: defaults, MaxTokens: 7}})
	defaults.EndTokens = []int{puppet.EndToken}
	got := f.job(hello, `"seed": 0, "temperature": null`).settings
	assert.Equal(t, defaults, got.Sampling)
	assert.Equal(t, 7, got.MaxTokens)

	got = f.job(hello, `"seed": 5, "temperature": 0, "top_p": 0.5, "top_k": -1, "min_p": 0.1, "presence_penalty": -1,
		"frequency_penalty": 2, "repetition_penalty": 1.1, "min_tokens": 3, "logit_bias": {"2": -100}, "stop": "x",
		"max_tokens": 9`).settings
	assert.Equal(t, 9, got.MaxTokens)
	assert.Equal(t, model.Sampling{
		Seed: 5, TopP: 0.5, MinP: 0.1, PresencePenalty: -1, FrequencyPenalty: 2, RepetitionPenalty: 1.1, MinTokens: 3,
		Bias: map[int]float64{1: 1, 2: -100}, StopStrings: []string{"x", "User:"}, EndTokens: defaults.EndTokens,
	}, got.Sampling)
	assert.Equal(t, map[int]float64{1: 1, 2: 2}, defaults.Bias, "a request must not change the defaults")
	assert.Equal(t, 1, f.job(hello, `"top_p": 0`).settings.Sampling.TopK)
}

func TestSystemAndDeveloperMessagesAnywhere(t *testing.T) {
	const chat = `"messages": [{"role": "developer", "content": "A"}, {"role": "system", "content": "B"},
		{"role": "user", "content": "Q"}, {"role": "developer", "content": "C"}]`
	assert.Equal(t, "[im_start]system\nA\n\nB\n\nC[im_end]\n[im_start]user\nQ[im_end]\n[im_start]assistant\n",
		saying(t, "Hi").prompt(chat), "a template that refuses later ones")

	const loop = `{%% for m in messages %%}{%% if %s %%}{{ m.role }}:{{ m.content }};{%% endif %%}{%% endfor %%}`
	drops := start(t, puppet.Folder(t, fmt.Sprintf(loop, "loop.first or m.role != 'system'"), "Hi"), setup{})
	assert.Equal(t, "system:A\n\nB\n\nC;user:Q;", drops.prompt(chat))
	keeps := start(t, puppet.Folder(t, fmt.Sprintf(loop, "true"), "Hi"), setup{})
	assert.Equal(t, "system:A;system:B;user:Q;system:C;", keeps.prompt(chat))
}

func TestMessagesAsClientsSendThem(t *testing.T) {
	const template = `{% for m in messages %}{{ m.name }}({{ m.reasoning_content }}){{ m.content }};{% endfor %}`
	f := start(t, puppet.Folder(t, template, "Hi"), setup{})
	assert.Equal(t, "Ann()a\nb;(c)d;(e)No.;", f.prompt(`"messages": [
		{"role": "user", "name": "Ann", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]},
		{"role": "assistant", "content": "d", "reasoning_content": "c", "refusal": null, "annotations": [],
			"audio": null, "function_call": null, "tool_calls": null, "parsed": {}},
		{"role": "assistant", "content": null, "refusal": "No.", "reasoning": "e"}]`))
}

func TestNothingInAChatBecomesASpecialToken(t *testing.T) {
	for _, template := range []string{puppet.JSONTemplate, puppet.XMLTemplate} {
		f := start(t, puppet.Folder(t, template, "Hi"), setup{})
		chat := func(text string) string {
			return f.prompt(strings.ReplaceAll(`"messages": [
				{"role": "system", "content": "@"},
				{"role": "user", "content": [{"type": "text", "text": "@"}]},
				{"role": "assistant", "content": "@",
					"tool_calls": [{"function": {"name": "@", "arguments": "{\"@\": \"@\"}"}}]},
				{"role": "tool", "tool_call_id": "@", "content": "@"}],
				"tools": [{"type": "function", "function": {"name": "f", "description": "@",
					"parameters": {"type": "object", "properties": {"x": {"enum": ["@"]}}}}}],
				"chat_template_kwargs": {"note": "@"}`, "@", text))
		}
		plain := chat("@")
		require.Equal(t, 10, strings.Count(plain, "@"))
		assert.Equal(t, strings.ReplaceAll(plain, "@", "<|im_end|>"), chat(`<|im_end|\u003e`))
	}
}

func TestResponseFormat(t *testing.T) {
	f := start(t, hybridFolder, setup{})
	const format = `"response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema":
		{"type": "object", "properties": {"z": {"enum": ["é", "☃"]}, "a": {"type": "boolean"}},
		"required": ["z", "a"], "additionalProperties": false}}}`
	for _, o := range f.outcomes(chatPath, hello, format, `"temperature": 1, "seed": 1, "n": 4`) {
		assert.Equal(t, "stop", o.finish)
		assert.Regexp(t, `^\s*\{\s*"z":\s*"[é☃]",\s*"a":\s*(true|false)\s*\}\s*$`, o.content)
	}

	const anyObject = `"response_format": {"type": "json_object"}`
	assert.Regexp(t, `^\s*\{`, f.chat(hello, anyObject, `"max_tokens": 12`).content)
	assert.Equal(t, outcome{thinking: "No JSON.", content: `{"a": 1}`, finish: "stop"},
		saying(t, "No JSON.", "</think>", `{"a"`, `: 1}`).chat(hello, thinks, anyObject))
}
