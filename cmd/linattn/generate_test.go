package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/linattn/linattn/internal/checkpoint"
)

// chatFolder is a tiny Qwen3.5, with more ids than its tokenizer. testdata/chat.py writes it.
const chatFolder = "testdata/chat"

// greedyAnswers are transformers' answers, of 12 tokens each, in conversations that have the same prompts.
type greedyAnswers struct {
	Prompts, Chat, System, Thinking, Kept, Penalized, Raw, Unrepeated []string
}

func readGreedyAnswers(t *testing.T) (answers greedyAnswers) {
	require.NoError(t, checkpoint.ReadJSON(filepath.Join(chatFolder, "answers.json"), &answers))
	return answers
}

// chatFolderWith copies chatFolder, and replaces some of its files. An empty text removes one.
func chatFolderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(chatFolder)))
	for name, text := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.Remove(path))
		if text != "" {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	return dir
}

// chatFolderWithSetting copies chatFolder, and changes one key of its config.
func chatFolderWithSetting(t *testing.T, key string, value any) string {
	var config map[string]any
	require.NoError(t, checkpoint.ReadJSON(filepath.Join(chatFolder, "config.json"), &config))
	config[key] = value
	text, err := json.Marshal(config)
	require.NoError(t, err)
	return chatFolderWith(t, map[string]string{"config.json": string(text)})
}

// A generation is the result of one generate command.
type generation struct {
	status         int
	stdout, stderr string
}

// generateOn runs the command on a console, for 12 tokens unless the arguments say otherwise.
// It records stderr, and stdout unless the console has its own.
func generateOn(c console, args ...string) generation {
	var stdout, stderr strings.Builder
	if c.out == nil {
		c.out = &stdout
	}
	if c.in == nil {
		c.in = strings.NewReader("")
	}
	if c.err == nil {
		c.err = io.Discard
	}
	c.err = io.MultiWriter(&stderr, c.err)
	status := c.execute(slices.Concat([]string{"generate", "-tokens", "12"}, args))
	return generation{status: status, stdout: stdout.String(), stderr: stderr.String()}
}

func generateWith(args ...string) generation { return generateOn(piping(""), args...) }

func piping(text string) console { return console{in: strings.NewReader(text)} }

// answer requires that the command succeeded, and returns its stdout.
func (g generation) answer(t *testing.T) string {
	t.Helper()
	require.Zero(t, g.status, g.stderr)
	return g.stdout
}

// thinking requires that the command succeeded, and returns the thinking in its stderr.
func (g generation) thinking(t *testing.T) string {
	t.Helper()
	require.Zero(t, g.status, g.stderr)
	_, rest, _ := strings.Cut(g.stderr, "[thinking]\n")
	thinking, _, _ := strings.Cut(rest, "\n[end of thinking]\n")
	return thinking
}

func (g generation) assertRefused(t *testing.T, cause string) {
	t.Helper()
	assert.Equal(t, 2, g.status)
	assert.Contains(t, g.stderr, cause)
	assert.Empty(t, g.stdout)
}

// counts returns how many tokens the command says that it read and generated.
func (g generation) counts(t *testing.T) (prompt, answer int) {
	t.Helper()
	_, err := fmt.Sscanf(g.stderr[strings.Index(g.stderr, "Prompt:"):], "Prompt: %d", &prompt)
	require.NoError(t, err)
	_, err = fmt.Sscanf(g.stderr[strings.Index(g.stderr, "Answer:"):], "Answer: %d", &answer)
	require.NoError(t, err)
	return prompt, answer
}

// A writerFunc lets a test act while an answer is streamed.
type writerFunc func(data []byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestGenerateGivesTheAnswersOfTransformers(t *testing.T) {
	want := readGreedyAnswers(t)
	prompt := want.Prompts[0]
	assert.Equal(t, want.Chat[0], generateWith(chatFolder, prompt).answer(t))
	assert.Equal(t, want.System[0], generateWith("-system", "Be brief.", chatFolder, prompt).answer(t))
	assert.Equal(t, want.Chat[0], generateWith(chatFolder, "-think=false", prompt).answer(t))
	assert.Equal(t, want.Raw[0], generateWith(chatFolder, prompt, "-raw").answer(t))

	noTemplate := chatFolderWith(t, map[string]string{"chat_template.jinja": ""})
	assert.Equal(t, want.Raw[0], generateWith(noTemplate, prompt).answer(t))
}

func TestGenerateReadsAPipeAsPeopleSaveFiles(t *testing.T) {
	const prompt = "Why is the sky\nblue at caf\u00e9s?"
	want := generateWith(chatFolder, "-raw", prompt).answer(t)
	windows := strings.ReplaceAll(prompt+"\n", "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, text := range []string{prompt, prompt + "\n", windows, "\uFEFF" + windows, utf16} {
		assert.Equal(t, want, generateOn(piping(text), chatFolder, "-raw").answer(t), "%q", text)
	}
}

func TestGenerateSamples(t *testing.T) {
	want := readGreedyAnswers(t)
	greedy := want.Chat[0]
	sampling := chatFolderWith(t, map[string]string{
		"generation_config.json": `{"do_sample": true, "temperature": 2, "top_k": 20, "top_p": 0.9}`,
	})
	ask := func(dir, flags string) generation {
		return generateWith(append(strings.Fields(flags), dir, want.Prompts[0])...)
	}

	drawn := ask(sampling, "-seed 1").answer(t)
	assert.NotEqual(t, greedy, drawn)
	assert.NotEqual(t, drawn, ask(sampling, "-seed 2").answer(t))
	assert.Equal(t, drawn, ask(chatFolder, "-seed 1 -temperature 2 -top-k 20 -top-p 0.9").answer(t))
	for _, flags := range []string{"-temperature 0", "-top-k 1", "-top-p 1e-6", "-min-p 1"} {
		assert.Equal(t, greedy, ask(sampling, flags).answer(t), flags)
	}
	rewarded := func(flags string) string { return ask(chatFolder, "-tokens 40 "+flags).answer(t) }
	assert.NotEqual(t, rewarded(""), rewarded("-presence-penalty -1"))
	assert.NotEqual(t, rewarded(""), rewarded("-frequency-penalty -1"))
	assert.NotEqual(t, rewarded("-presence-penalty -1"), rewarded("-frequency-penalty -1"))
	assert.Contains(t, ask(chatFolder, "-top-k 5").stderr, "-top-k matters only with a -temperature")

	unseeded := ask(sampling, "")
	_, seed, _ := strings.Cut(unseeded.stderr, "Seed: ")
	seed, _, _ = strings.Cut(seed, ".")
	assert.Equal(t, unseeded.answer(t), ask(sampling, "-seed "+seed).answer(t))
	assert.NotContains(t, ask(sampling, "").stderr, "Seed: "+seed+".")
}

func TestGenerateStopsAtAnEndToken(t *testing.T) {
	want := readGreedyAnswers(t)
	before, _, found := strings.Cut(want.Thinking[0], "\x17")
	require.True(t, found)
	const id = 211 // of that byte, which the vocabulary spells ė
	for name, text := range map[string]string{
		"generation_config.json": fmt.Sprintf(`{"eos_token_id": [457, %d]}`, id),
		"tokenizer_config.json":  `{"eos_token": "ė"}`,
	} {
		// The template must still end each message as it did.
		template, err := os.ReadFile(filepath.Join(chatFolder, "chat_template.jinja"))
		require.NoError(t, err)
		dir := chatFolderWith(t, map[string]string{
			name:                  text,
			"chat_template.jinja": strings.ReplaceAll(string(template), "eos_token", "'<|im_end|>'"),
		})
		g := generateWith(dir, want.Prompts[0], "-think")
		assert.Equal(t, before, g.thinking(t), name)
		assert.NotContains(t, g.stderr, "Stopped")
	}
}

func TestGenerateRunsOutOfPositions(t *testing.T) {
	want := readGreedyAnswers(t)
	promptTokens, _ := generateWith(chatFolder, want.Prompts[0]).counts(t)

	// The last token is chosen from the last position, and needs none of its own.
	roomFor12 := chatFolderWithSetting(t, "max_position_embeddings", promptTokens+11)
	g := generateWith(roomFor12, want.Prompts[0], "-tokens", "13")
	assert.Equal(t, 2, g.status)
	assert.Equal(t, want.Chat[0], g.stdout)
	assert.Contains(t, g.stderr, "fills all of the model's positions")

	tooFew := chatFolderWithSetting(t, "max_position_embeddings", promptTokens-1)
	cause := fmt.Sprintf("has %d tokens, and the model has only %d positions", promptTokens, promptTokens-1)
	generateWith(tooFew, want.Prompts[0]).assertRefused(t, cause)
}

func TestGenerateShowsProgressOnlyOnATerminal(t *testing.T) {
	prompt := strings.Repeat("1", 300)
	assert.NotContains(t, generateWith(chatFolder, prompt).stderr, "\r")
	stderr := generateOn(console{errIsTerminal: true}, chatFolder, prompt).stderr
	assert.Regexp(t, `\rLoading the model: \d+%\r +\r\rReading the prompt: \d+%\r +\r`, stderr)
	assert.Regexp(t, `Answer: 12 tokens(, [\d.]+ tokens/s)?\. Stopped by -tokens\.\n$`, stderr)
	assert.Contains(t, generateWith(chatFolder, "Hi", "-tokens", "1").stderr, "Answer: 1 token.")
}

func TestGenerateRefusesBadInput(t *testing.T) {
	without := func(name string) string { return chatFolderWith(t, map[string]string{name: ""}) }
	withTemplate := func(text string) string {
		return chatFolderWith(t, map[string]string{"chat_template.jinja": text})
	}
	for _, c := range []struct {
		cause string
		args  []string
	}{
		{"takes a model", nil},
		{"in quotes if it has spaces", []string{chatFolder, "two", "words"}},
		{"the prompt is empty", []string{chatFolder}},
		{"the prompt is empty", []string{chatFolder, " \n"}},
		{"the prompt is empty", []string{chatFolder, "-raw", ""}},
		{"the prompt is not valid UTF-8", []string{chatFolder, "caf\xe9"}},
		{"-system is not valid UTF-8", []string{chatFolder, "Hi", "-system", "caf\xe9"}},
		{"-tokens is 0", []string{chatFolder, "Hi", "-tokens", "0"}},
		{"the temperature is NaN", []string{chatFolder, "Hi", "-temperature", "NaN"}},
		{"want a token's id and a number", []string{chatFolder, "Hi", "-bias", "the=1"}},
		{"512 has a bias", []string{chatFolder, "Hi", "-bias", "512=1"}},
		{`a stop string is ""`, []string{chatFolder, "Hi", "-stop", ""}},
		{`there is no folder "no such model"`, []string{"no such model", "Hi"}},
		{"top-p is 2", []string{chatFolder, "Hi", "-top-p", "2"}},
		{`the precision is "int3"`, []string{chatFolder, "Hi", "-precision", "int3"}},
		{"Workers is -1", []string{chatFolder, "Hi", "-workers", "-1"}},
		{"-state is empty", []string{chatFolder, "Hi", "-state", ""}},
		{"need a chat template", []string{chatFolder, "Hi", "-raw", "-system", "Be brief."}},
		{"need a chat template", []string{without("chat_template.jinja"), "Hi", "-think"}},
		{"does not use enable_thinking", []string{withTemplate("{{ messages[0].content }}"), "Hi", "-think"}},
		{"renders nothing", []string{withTemplate("{# nothing #}"), "Hi"}},
		{"tokenizer.json", []string{without("tokenizer.json"), "Hi"}},
		{"safetensors", []string{without("model.safetensors"), "Hi"}},
	} {
		generateWith(c.args...).assertRefused(t, c.cause)
	}
	broken := console{in: iotest.ErrReader(errors.New("bad disk"))}
	generateOn(broken, chatFolder).assertRefused(t, "the prompt cannot be read: bad disk")
}
