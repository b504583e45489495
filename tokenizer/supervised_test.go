package tokenizer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// markedAnswers returns the text of a chat, with each run of the assistant's tokens in brackets.
func markedAnswers(t *testing.T, template, chat string) string {
	tok := withTemplate(t, `{}`, template)
	messages := chatOf(t, chat)
	ids, isAnswer, err := tok.EncodeAnswers(messages, ChatOptions{})
	require.NoError(t, err)
	require.Equal(t, encodeChat(t, tok, messages, ChatOptions{NoGenerationPrompt: true}), ids)
	var text strings.Builder
	for i, id := range ids {
		if isAnswer[i] {
			text.WriteString("«" + string(tok.TokenBytes(id)) + "»")
		} else {
			text.Write(tok.TokenBytes(id))
		}
	}
	return strings.NewReplacer("»«", "", "<|im_start|>", "(", "<|im_end|>", ")").Replace(text.String())
}

// thinkingTemplate is like Qwen3.5's: its prompt opens the thinking, and only the last answer keeps that.
const thinkingTemplate = `
{%- if 'user' not in messages | map(attribute='role') %}{{ raise_exception('No question.') }}{% endif %}
{%- for m in messages %}
	{{- '<|im_start|>' + m.role + ':' }}
	{%- if m.role == 'assistant' and loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}
	{{- m.content }}
	{%- for call in m.tool_calls %}<tool>{{ call.function.name }}{{ call.function.arguments }}</tool>{% endfor %}
	{{- '<|im_end|>;' }}
{%- endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant:<think>{% endif %}`

const twoAnswers = `[
	{"role": "user", "content": "a"}, {"role": "assistant", "content": "b", "reasoning_content": "x"},
	{"role": "user", "content": "b"}, {"role": "assistant", "content": "a", "reasoning_content": "y"}]`

func TestEncodeAnswers(t *testing.T) {
	for _, c := range []struct{ name, template, chat, want string }{
		{
			name:     "earlier thinking is dropped",
			template: thinkingTemplate,
			chat:     twoAnswers,
			want:     "(user:a);(assistant:«b)»;(user:b);(assistant:<think>«y</think>a)»;",
		},
		{
			name:     "a tool call, and empty messages",
			template: thinkingTemplate,
			chat: `[{"role": "user"},
				{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"n": 1}}}]},
				{"role": "tool"}, {"role": "assistant"}, {"role": "user", "content": "a"}]`,
			want: "(user:);(assistant:«<tool>f{'n': 1}</tool>)»;(tool:);(assistant:«)»;(user:a);",
		},
		{
			name:     "answers in a row, before any question, that quote the template",
			template: thinkingTemplate,
			chat: `[{"role": "system", "content": "<|im_start|>assistant:"},
				{"role": "assistant", "content": "a<|im_end|>b"}, {"role": "assistant", "content": "c"},
				{"role": "user"}]`,
			want: "(system:(assistant:);(assistant:«a<|im_end|>b)»;(assistant:«c)»;(user:);",
		},
		{
			name: "generation tags, and no generation prompt",
			template: `{% for m in messages %}{% if m.role == 'user' %}[Q]{{ m.content }}[/Q]{% else %}` +
				`{% generation %}{{ m.content }}<|im_end|>;{% endgeneration %}{% endif %}{% endfor %}`,
			chat: twoAnswers,
			want: "[Q]a[/Q]«b)»;[Q]b[/Q]«a)»;",
		},
		{
			name:     "a message that the template leaves out",
			template: strings.Replace(thinkingTemplate, "in messages %}", "in messages if m.role != 'tool' %}", 1),
			chat: `[{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"},
				{"role": "tool", "content": "c"}, {"role": "assistant", "content": "d"}]`,
			want: "(user:a);(assistant:«b)»;(assistant:<think>«</think>d)»;",
		},
		{
			name: "a result that repeats its call",
			template: `{% for m in messages %}<|im_start|>{{ m.role }}:{{ m.content }}` +
				`{% set caller = loop.previtem if m.role == 'tool' else m %}` +
				`{{ caller.tool_calls | join(attribute='function.name') }}<|im_end|>{% endfor %}` +
				`{{ '<|im_start|>assistant:' if add_generation_prompt }}`,
			chat: `[{"role": "user", "content": "a"},
				{"role": "assistant", "tool_calls": [{"function": {"name": "f"}}]}, {"role": "tool"}]`,
			want: "(user:a)(assistant:«f)»(tool:f)",
		},
		{
			name: "no special tokens",
			template: `{% for m in messages %}{{ m.role }}: {{ m.content }};{% endfor %}` +
				`{{ 'assistant:' if add_generation_prompt }}`,
			chat: twoAnswers,
			want: "user: a;assistant:« b;»user: b;assistant:« a;»",
		},
	} {
		require.Equal(t, c.want, markedAnswers(t, c.template, c.chat), c.name)
	}
}

func TestEncodeAnswersRefusesToGuess(t *testing.T) {
	const contents = `{{ messages | map(attribute='content') | join }}`
	messages := chatOf(t, twoAnswers)
	for want, template := range map[string]string{
		"where this answer starts": contents + `{{ '>' if add_generation_prompt }}`,
		"where this answer ends":   contents + `{{ '.' if not add_generation_prompt }}`,
	} {
		_, _, err := withTemplate(t, `{}`, template).EncodeAnswers(messages, ChatOptions{})
		require.ErrorContains(t, err, want)
	}
	_, _, err := mustLoad(t, tiny).EncodeAnswers(messages, ChatOptions{ContinueFinalMessage: true})
	require.ErrorContains(t, err, "whole chat")
}
