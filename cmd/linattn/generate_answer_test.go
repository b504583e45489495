package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
)

// These are ids of chatFolder's tokenizer.
const (
	escapeToken        = "215"
	endToken           = "457"
	endOfThinkingToken = "459"
)

func TestPenaltiesCountEarlierTurnsAsTransformersDoes(t *testing.T) {
	want := readGreedyAnswers(t)
	penalizing := chatFolderWith(t, map[string]string{"generation_config.json": `{"repetition_penalty": 1.1}`})
	for _, c := range []struct{ args, answers []string }{
		{[]string{penalizing}, want.Penalized},
		{[]string{penalizing, "-repetition-penalty", "1"}, want.Chat},
		{[]string{chatFolder, "-raw", "-no-repeat-ngram", "1"}, want.Unrepeated},
	} {
		path := newStatePath(t)
		for turn, prompt := range want.Prompts {
			g := generateWith(append(c.args, prompt, "-state", path)...)
			assert.Equal(t, c.answers[turn], g.answer(t), "turn %d with %q", turn, c.args)
		}
	}
}

func TestBiasAndMinTokens(t *testing.T) {
	g := generateWith(chatFolder, "Hi", "-bias", endToken+"=1000", "-bias", escapeToken+"=100", "-min-tokens", "3")
	assert.Equal(t, "\x1b\x1b\x1b", g.answer(t))

	suppressing := chatFolderWith(t, map[string]string{
		"generation_config.json": `{"sequence_bias": [[[` + escapeToken + `], 100.0]]}`,
	})
	assert.Equal(t, "\x1b", generateWith(suppressing, "Hi", "-tokens", "1", "-bias", "1=-inf").answer(t))
}

func TestStopStrings(t *testing.T) {
	want := readGreedyAnswers(t)
	before, _, found := strings.Cut(want.Chat[0], "9ra>")
	require.True(t, found)
	stopping := chatFolderWith(t, map[string]string{"generation_config.json": `{"stop_strings": ["9ra>"]}`})

	path := newStatePath(t)
	g := generateWith(stopping, want.Prompts[0], "-state", path)
	assert.Equal(t, before, g.answer(t))
	assert.Contains(t, g.stderr, "Stopped by a stop string.")
	assert.Equal(t, before, transcriptIn(t, path).Messages[1]["content"])

	// The answer ends with the start of this one.
	assert.Equal(t, want.Chat[0], generateWith(stopping, want.Prompts[0], "-stop", "ell, no").answer(t))
}

func TestThinkingIsKeptApart(t *testing.T) {
	want := readGreedyAnswers(t)
	path := newStatePath(t)
	cut := generateWith(chatFolder, want.Prompts[0], "-think", "-state", path)
	assert.Empty(t, cut.answer(t))
	assert.Equal(t, want.Thinking[0], cut.thinking(t))
	said := map[string]string{"role": "assistant", "content": "", "reasoning_content": want.Thinking[0]}
	assert.Equal(t, said, transcriptIn(t, path).Messages[1])

	// The same prompt without a template shows where the thinking ends.
	closing := []string{chatFolder, "-bias", endOfThinkingToken + "=4", "-tokens", "40", "-temperature=1", "-seed=1"}
	spelled := "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>"
	thinking, content, _ := strings.Cut(generateWith(append(closing, "-raw", spelled)...).answer(t), "\n</think>")
	require.NotEmpty(t, thinking)
	require.NotEmpty(t, content)
	whole := generateWith(append(closing, "-think", "Hi")...)
	assert.Equal(t, thinking, whole.thinking(t))
	assert.Equal(t, content, whole.answer(t))
}

func TestPipedTextGoesBeforeThePrompt(t *testing.T) {
	want := generateWith(chatFolder, "-raw", "A text.\n\nWhy?").answer(t)
	assert.Equal(t, want, generateOn(piping("A text.\n"), chatFolder, "-raw", "Why?").answer(t))

	alone := generateWith(chatFolder, "-raw", "Why?").answer(t)
	assert.NotEqual(t, want, alone)
	idle, writer := io.Pipe()
	assert.Equal(t, alone, generateOn(console{in: idle}, chatFolder, "-raw", "Why?", "-no-stdin").answer(t))

	// This pipe stays idle until the command has said something.
	closing := writerFunc(func(data []byte) (int, error) { return len(data), writer.Close() })
	g := generateOn(console{in: idle, err: closing}, chatFolder, "-raw", "Why?")
	assert.Equal(t, alone, g.answer(t))
	assert.Regexp(t, `^Waiting for the input to end.*-no-stdin`, g.stderr)
}

type endlessText struct{}

func (endlessText) Read(data []byte) (int, error) { return len(data), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	generateOn(console{in: endlessText{}}, chatFolder).assertRefused(t, "it has more than 64 MiB")
}

func TestBFloat16SaysIfItChangesNothing(t *testing.T) {
	const note = "the model multiplies in float32"
	stderr := generateWith(chatFolder, "Hi", "-precision", "bfloat16").stderr
	assert.Equal(t, !simd.Fastest().FastBFloat16(), strings.Contains(stderr, note))
	assert.NotContains(t, generateWith(chatFolder, "Hi").stderr, note)
}

func TestOnlyATerminalHasControlsEscaped(t *testing.T) {
	terminal := console{outIsTerminal: true, errIsTerminal: true}
	escaping := []string{chatFolder, "Hi", "-tokens", "2", "-bias", escapeToken + "=100"}
	assert.Equal(t, "\x1b\x1b", generateOn(console{errIsTerminal: true}, escaping...).answer(t))
	assert.Equal(t, `\x1b\x1b`+"\n", generateOn(terminal, escaping...).answer(t))
	assert.Equal(t, `\x1b\x1b`, generateOn(terminal, append(escaping, "-think")...).thinking(t))

	raising := chatFolderWith(t, map[string]string{"chat_template.jinja": "{{ raise_exception('\x1b[2J') }}"})
	for _, args := range [][]string{
		{"generate", raising, "Hi"}, {"score", chatFolder, "\x1b[2J"}, {"check", "\x1b[2J"}, {"run", "-\x1b[2J"},
	} {
		var shown strings.Builder
		console{in: strings.NewReader(""), out: &shown, err: &shown, errIsTerminal: true}.execute(args)
		assert.Contains(t, shown.String(), `\x1b[2J`)
		assert.NotContains(t, shown.String(), "\x1b")
	}

	var shown strings.Builder
	fmt.Fprint(textWriter{&shown}, "é\t\a\b\x7f\u009b\x9b\r\n")
	assert.Equal(t, "é\t"+`\x07\x08\x7f\x9b`+"\uFFFD\n", shown.String())
}
