package tokenizer

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// decodeAnswer feeds an answer to an AnswerDecoder in pieces of the given length, which cut its tags.
func decodeAnswer(t *testing.T, tok *Tokenizer, prompt, answer string, length int) AnswerText {
	decoder := tok.NewAnswerDecoder(tok.Encode(prompt))
	var whole AnswerText
	for start := 0; start < len(answer); start += length {
		piece := answer[start:min(start+length, len(answer))]
		for _, id := range tok.EncodeContinuation(piece) {
			part, err := decoder.Add(id)
			require.NoError(t, err)
			whole.Thinking += part.Thinking
			whole.Content += part.Content
		}
	}
	last := decoder.Flush()
	return AnswerText{Thinking: whole.Thinking + last.Thinking, Content: whole.Content + last.Content}
}

func TestThinkingIsKeptApart(t *testing.T) {
	const (
		plain  = "<|im_start|>user\nWhat is <think><|im_end|>\n<|im_start|>assistant\n"
		opened = plain + "<think>\n"
		closed = plain + "<think>\n\n</think>\n\n"
	)
	tok := mustLoad(t, tiny)
	for _, c := range []struct{ name, prompt, answer, thinking, content string }{
		{"no thinking", plain, "\n <thin ice\n", "", "\n <thin ice\n"},
		{"the answer opens it", plain, "\n<think>\na\n\nb\n</think>\n\n  c\n", "a\n\nb", "  c\n"},
		{"the prompt opens it", opened, "a < b\n</think>\n\nc", "a < b", "c"},
		{"the prompt closes it", closed, "<think>a</think>", "", "<think>a</think>"},
		{"empty", opened, "\n</think>\n\nc", "", "c"},
		{"cut short", opened, "a\n</thi", "a\n</thi", ""},
		{"cut short in the opening tag", plain, "<thi", "", "<thi"},
		{"quoted after thinking", opened, "a</think>b </think> c", "a", "b </think> c"},
		{"quoted without thinking", plain, "b <think> </think> c", "", "b <think> </think> c"},
		{"continued thinking", opened + "a\n", "b</think>c", "b", "c"},
		{"continued content", plain + "a <think>", "\nb</think>c", "", "\nb</think>c"},
		{"no special tokens", "User: a\n\nAssistant: <think>", "b</think>c", "b", "c"},
		{"a user's tag", "User: <think>\n\nAssistant:", " b", "", " b"},
		{"other tags", plain, "◁think▷a</think>◁/think▷b", "a</think>", "b"},
	} {
		for _, length := range []int{1, 3, 100} {
			want := AnswerText{Thinking: c.thinking, Content: c.content}
			require.Equal(t, want, decodeAnswer(t, tok, c.prompt, c.answer, length), c.name)
		}
	}
}

func TestThinkingTags(t *testing.T) {
	const plain = "<|im_start|>user\n<think><|im_end|>\n<|im_start|>assistant\n"
	thinks, never := mustLoad(t, tiny), withTemplate(t, `{}`, `{{ messages }}`)
	for _, c := range []struct {
		tok                      *Tokenizer
		prompt, opening, closing string
	}{
		{thinks, plain, "<think>", "</think>"},
		{thinks, plain + "<think>\n", "", "</think>"},
		{thinks, plain + "<think>\n\n</think>\n\n", "", ""},
		{thinks, plain + "Yes", "", ""},
		{never, plain, "", ""},
	} {
		opening, closing := c.tok.ThinkingTags(c.tok.Encode(c.prompt))
		require.Equal(t, []string{c.opening, c.closing}, []string{opening, closing}, c.prompt)
	}
}

func TestThinkingTagsMayBeSpecial(t *testing.T) {
	const changes = `{"added_tokens": [
		{"content": "[/INST]", "special": true}, {"content": "[THINK]", "special": true}]}`
	tok := mustLoad(t, folderWith(t, changes))
	require.Equal(t, AnswerText{Thinking: "a", Content: "b"}, decodeAnswer(t, tok, "[/INST][THINK]", "a[/THINK]b", 1))
}

func TestAnswerDecoderHoldsBackOnlyWhatMayBeATag(t *testing.T) {
	tok := mustLoad(t, tiny)
	part, err := tok.NewAnswerDecoder(tok.Encode("<think>")).Add(tok.Encode("a < b\n</")...)
	require.NoError(t, err)
	require.Equal(t, AnswerText{Thinking: "a < b"}, part)
}

func TestOnlyANewAnswerLosesSentencePiecesSpace(t *testing.T) {
	for _, template := range []string{
		`{% for m in messages %}{{ m.content }}{{ ' [/INST] ' if m.role == 'user' else '</s>' }}{% endfor %}`,
		`{% for m in messages %}<s>{{ m.role + '\n' }}{{ m.content }}</s>{% endfor %}` +
			`{{ '<s>assistant\n' if add_generation_prompt }}`,
	} {
		dir := folderFrom(t, "pieces", `{}`)
		writeFile(t, dir, "chat_template.jinja", template)
		tok := mustLoad(t, dir)
		contentAfter := func(prompt []int) string {
			decoder := tok.NewAnswerDecoder(prompt)
			text, err := decoder.Add(tok.EncodeContinuation("world")...)
			require.NoError(t, err)
			return text.Content + decoder.Flush().Content
		}

		chat := question("Greet me.")
		require.Equal(t, "world", contentAfter(encodeChat(t, tok, chat, ChatOptions{})), template)
		chat = append(chat, Message{Role: "assistant", Content: "hello"})
		require.Equal(t, " world", contentAfter(encodeChat(t, tok, chat, ChatOptions{ContinueFinalMessage: true})))
	}
}

func TestContinuedThinkingAfterSentencePiecesSpace(t *testing.T) {
	tok := mustLoad(t, pieces)
	want := AnswerText{Thinking: " b", Content: "c"}
	require.Equal(t, want, decodeAnswer(t, tok, "<s> assistant\n<think>a", "b</think>c", 100))
}

func TestSplitAnswer(t *testing.T) {
	tok := mustLoad(t, tiny)
	for text, want := range map[string]AnswerText{
		"a":                          {Content: "a"},
		"<think>\na":                 {Thinking: "a"},
		"<think>a</think>b":          {Thinking: "a", Content: "b"},
		"a\n</think>\n\nb </think>":  {Thinking: "a", Content: "b </think>"},
		"Write <think> and </think>": {Content: "Write <think> and </think>"},
	} {
		require.Equal(t, want, tok.SplitAnswer(text), text)
	}
	neverThinks := withTemplate(t, `{}`, `{{ messages[0].content }}`)
	require.Equal(t, AnswerText{Content: "a</think>b"}, neverThinks.SplitAnswer("a</think>b"))
}

func TestTheClosingTokenEndsAnAnswer(t *testing.T) {
	tok := withTemplate(t, `{}`, `{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}`)
	require.Equal(t, tok.Encode("<|im_end|>"), tok.EndTokens())
	leavesLastOpen := withTemplate(t, `{}`,
		`{% for m in messages %}<|im_start|>{{ m.content }}{{ '<|im_end|>' if not loop.last }}{% endfor %}`)
	require.Equal(t, tok.Encode("<|im_end|>"), leavesLastOpen.EndTokens())
	neverCloses := withTemplate(t, `{}`, `{% for m in messages %}<|im_start|>{{ m.content }}{% endfor %}`)
	require.Empty(t, neverCloses.EndTokens())
	closesEachPart := withTemplate(t, `{}`,
		`{% for m in messages %}{{ m.reasoning_content }}<|im_start|>{{ m.content }}<|im_start|><|im_end|>{% endfor %}`)
	require.Equal(t, tok.Encode("<|im_end|>"), closesEachPart.EndTokens())
	require.Len(t, mustLoad(t, tiny).EndTokens(), 1, "the config names the same token")
	require.Empty(t, withTemplate(t, `{}`, `{% if`).EndTokens())
}
