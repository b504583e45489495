package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// keptConversation was saved by the first release of the format, with this command:
//
//	linattn generate testdata/chat "Why is the sky blue?" -tokens 12 -system "Be brief." -state FILE
//
// The chat template then opened the thinking by default, as it now does with -think.
const keptConversation = "testdata/conversation-v1.zip"

func newStatePath(t *testing.T) string { return filepath.Join(t.TempDir(), "chat.zip") }

func stateHolding(t *testing.T, data []byte) string {
	path := newStatePath(t)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func contentsOf(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// assertUntouched checks that a state file holds what it did, and has no litter beside it.
func assertUntouched(t *testing.T, path string, want []byte) {
	t.Helper()
	assert.True(t, bytes.Equal(want, contentsOf(t, path)), "the file has changed")
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

// A transcript is conversation.json, as docs/generate.md describes it.
type transcript struct {
	Version  int
	Messages []map[string]string
	Tokens   []int
}

func transcriptIn(t *testing.T, path string) (saved transcript) {
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	text, err := fs.ReadFile(archive, "conversation.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &saved))
	return saved
}

// keptWithEdit returns keptConversation with some text of its transcript replaced, and valid checksums.
func keptWithEdit(t *testing.T, old, replacement string) []byte {
	kept, err := zip.OpenReader(keptConversation)
	require.NoError(t, err)
	defer kept.Close()
	var edited bytes.Buffer
	archive := zip.NewWriter(&edited)
	for _, name := range []string{"conversation.json", "slot.safetensors"} {
		data, err := fs.ReadFile(kept, name)
		require.NoError(t, err)
		if name == "conversation.json" {
			require.Contains(t, string(data), old)
			data = bytes.Replace(data, []byte(old), []byte(replacement), 1)
		}
		member, err := archive.Create(name)
		require.NoError(t, err)
		_, err = member.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return edited.Bytes()
}

func TestStateResumesWithTheAnswersOfTransformers(t *testing.T) {
	want := readGreedyAnswers(t)
	for _, c := range []struct {
		firstFlags []string // later turns take these from the file
		answers    []string
	}{
		{nil, want.Chat},
		{[]string{"-system", "Be brief."}, want.System},
		{[]string{"-raw"}, want.Raw},
	} {
		path := newStatePath(t)
		flags := c.firstFlags
		for turn, prompt := range want.Prompts {
			g := generateWith(slices.Concat(flags, []string{chatFolder, prompt, "-state", path})...)
			assert.Equal(t, c.answers[turn], g.answer(t), "turn %d after %q", turn, c.firstFlags)
			flags = nil
		}
	}
}

func TestStateOfTheFirstReleaseResumes(t *testing.T) {
	want := readGreedyAnswers(t)
	path := stateHolding(t, contentsOf(t, keptConversation))
	kept := transcriptIn(t, path)
	g := generateWith(chatFolder, want.Prompts[1], "-think", "-state", path)
	assert.Equal(t, want.Kept[1], g.thinking(t))
	assert.Contains(t, g.stderr, "Resumed "+path+", which has 3 messages.")

	// Reading the whole chat again would give that answer too, so the tokens read are counted.
	saved := transcriptIn(t, path)
	read, _ := g.counts(t)
	assert.Less(t, read, len(saved.Tokens)-len(kept.Tokens)/2)
	assert.Equal(t, kept.Messages, saved.Messages[:3])
}

func TestStateOfTheFirstReleaseHasItsThinkingMoved(t *testing.T) {
	for _, start := range []string{`Hm.\n</think>\n\n`, `<think>\nHm.\n</think>\n\n`} {
		const opening = `"role":"assistant","content":"`
		path := stateHolding(t, keptWithEdit(t, opening, opening+start))
		generateWith(chatFolder, "Hi", "-state", path).answer(t)

		saved := transcriptIn(t, path)
		assert.Equal(t, 2, saved.Version)
		want := map[string]string{
			"role": "assistant", "reasoning_content": "Hm.", "content": readGreedyAnswers(t).Kept[0],
		}
		assert.Equal(t, want, saved.Messages[2])
	}
}

func TestStateIsNotReadAgain(t *testing.T) {
	const digits = 300 // each is a token
	for _, mode := range []string{"-raw=false", "-raw=true"} {
		path := newStatePath(t)
		first, _ := generateWith(chatFolder, strings.Repeat("1", digits), mode, "-state", path).counts(t)
		second, _ := generateWith(chatFolder, "And?", mode, "-state", path).counts(t)
		assert.GreaterOrEqual(t, first, digits, mode)
		assert.Less(t, second, digits/3, mode)
	}
}

func TestRawStateGoesOnWithNoPrompt(t *testing.T) {
	sampling := []string{chatFolder, "-raw", "-temperature", "1.5", "-seed", "7"}
	whole, halves := newStatePath(t), newStatePath(t)
	generateWith(append(sampling, "Once", "-state", whole, "-tokens", "24")...).answer(t)
	generateWith(append(sampling, "Once", "-state", halves)...).answer(t)
	generateWith(append(sampling, "", "-state", halves)...).answer(t)
	assertUntouched(t, halves, contentsOf(t, whole))
}

func TestRawStateHasOneOpeningToken(t *testing.T) {
	const opensEachText = `"post_processor": {"type": "TemplateProcessing",
		"single": [{"SpecialToken": {"id": "start"}}, {"Sequence": {"id": "A"}}],
		"special_tokens": {"start": {"ids": [456]}}}`
	file := strings.TrimSpace(string(contentsOf(t, filepath.Join(chatFolder, "tokenizer.json"))))
	file = strings.TrimSuffix(file, "}") + "," + opensEachText + "}"
	dir := chatFolderWith(t, map[string]string{"tokenizer.json": file})

	implied, spelled := newStatePath(t), newStatePath(t)
	generateWith(dir, "Once", "-raw", "-state", implied).answer(t)
	generateWith(dir, "Then", "-state", implied).answer(t)
	generateWith(chatFolder, "<|im_start|>Once", "-raw", "-state", spelled).answer(t)
	generateWith(chatFolder, "Then", "-state", spelled).answer(t)
	assert.Equal(t, transcriptIn(t, spelled), transcriptIn(t, implied))
}

func TestRawStateRefusesAnotherTokenizer(t *testing.T) {
	file := string(contentsOf(t, filepath.Join(chatFolder, "tokenizer.json")))
	other := chatFolderWith(t, map[string]string{"tokenizer.json": strings.ReplaceAll(file, "<think>", "<ponder>")})
	path := newStatePath(t)
	generateWith(chatFolder, "Once", "-raw", "-state", path).answer(t)
	before := contentsOf(t, path)
	generateWith(other, "Then", "-state", path).assertRefused(t, "a raw conversation from another tokenizer")
	assertUntouched(t, path, before)
}

func TestStateIsReadAgainIfTheTemplateRewritesThePast(t *testing.T) {
	want := readGreedyAnswers(t)
	// This template shows only the last message, so each answer is that of a new chat.
	template := string(contentsOf(t, filepath.Join(chatFolder, "chat_template.jinja")))
	forgetful := chatFolderWith(t, map[string]string{
		"chat_template.jinja": strings.Replace(template, "in messages", "in messages[-1:]", 1),
	})
	path := newStatePath(t)
	for _, earlier := range []string{"Hi", "This message is longer than the next."} {
		generateWith(forgetful, earlier, "-state", path).answer(t)
		assert.Equal(t, want.Chat[0], generateWith(forgetful, want.Prompts[0], "-state", path).answer(t))
	}
}

func TestStateRefusesConflictsAndDamage(t *testing.T) {
	kept := contentsOf(t, keptConversation)
	flipped := func(offset int) []byte {
		data := slices.Clone(kept)
		data[offset] ^= 1
		return data
	}
	weights := contentsOf(t, filepath.Join(chatFolder, "model.safetensors"))
	weights[len(weights)-2] ^= 1
	otherWeights := chatFolderWith(t, map[string]string{"model.safetensors": string(weights)})

	for _, c := range []struct {
		cause string
		state []byte
		args  []string
	}{
		{`it began with -system="Be brief."`, kept, []string{chatFolder, "-system", "Be long."}},
		{`it began with -system="Be brief."`, kept, []string{chatFolder, "-system", ""}},
		{"it began with -raw=false", kept, []string{chatFolder, "-raw"}},
		{`it began with -precision="float32"`, kept, []string{chatFolder, "-precision", "int8"}},
		{"other weights", kept, []string{otherWeights}},
		{"damaged", nil, []string{chatFolder}},
		{"damaged", []byte("My notes.\n"), []string{chatFolder}},
		{"damaged", kept[:len(kept)/2], []string{chatFolder}},
		{"damaged", flipped(100), []string{chatFolder}},
		{"damaged", flipped(len(kept) / 2), []string{chatFolder}},
		{"has no version", keptWithEdit(t, `"version":1,`, ""), []string{chatFolder}},
		{"has version 3", keptWithEdit(t, `"version":1`, `"version":3,"raw":"new"`), []string{chatFolder}},
		{"want only ids", keptWithEdit(t, `"tokens":[`, `"tokens":[-1,`), []string{chatFolder}},
		{"lists only 0", keptWithEdit(t, `"tokens"`, `"other"`), []string{chatFolder}},
		{`the precision is "int3"`, keptWithEdit(t, "float32", "int3"), []string{chatFolder}},
	} {
		path := stateHolding(t, c.state)
		g := generateWith(append(c.args, "Hi", "-state", path)...)
		g.assertRefused(t, c.cause)
		assert.Contains(t, g.stderr, path)
		assertUntouched(t, path, c.state)
	}

	agreeing := []string{"-system", "Be brief.", "-raw=false", "-precision", "float32"}
	generateWith(append(agreeing, chatFolder, "Hi", "-state", stateHolding(t, kept))...).answer(t)
}

func TestStateMustBeWritableBeforeAnyAnswer(t *testing.T) {
	inNoFolder := filepath.Join(t.TempDir(), "missing", "chat.zip")
	generateWith(chatFolder, "Hi", "-state", inNoFolder).assertRefused(t, "its folder cannot be written to")
	generateWith(chatFolder, "Hi", "-state", t.TempDir()).assertRefused(t, "is a directory")
}

func TestStateKeepsALink(t *testing.T) {
	kept := contentsOf(t, keptConversation)
	target, link := stateHolding(t, kept), newStatePath(t)
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	generateWith(chatFolder, "Hi", "-state", link).answer(t)
	assert.Greater(t, len(contentsOf(t, target)), len(kept))
}

var closedPipe = writerFunc(func([]byte) (int, error) { return 0, errors.New("closed") })

func TestStateOmitsAnAnswerThatWasNotWritten(t *testing.T) {
	kept := contentsOf(t, keptConversation)
	path := stateHolding(t, kept)
	g := generateOn(console{out: closedPipe}, chatFolder, "Hi", "-state", path)
	g.assertRefused(t, "the answer cannot be written: closed")
	assertUntouched(t, path, kept)
}

func TestStateKeepsItsModeAndClearsWhatAKillLeft(t *testing.T) {
	path := stateHolding(t, contentsOf(t, keptConversation))
	require.NoError(t, os.Chmod(path, 0o640))
	before, err := os.Stat(path)
	require.NoError(t, err)
	for _, name := range []string{".chat.zip.lock", ".chat.zip.tmp"} {
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), name), []byte("PK"), 0o600))
	}

	generateWith(chatFolder, "Hi", "-state", path).answer(t)
	assertUntouched(t, path, contentsOf(t, path))
	after, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, before.Mode(), after.Mode())
}

func TestConcurrentCommandsLoseNoTurn(t *testing.T) {
	path := newStatePath(t)
	var commands sync.WaitGroup
	const count = 5
	for range count {
		commands.Go(func() {
			g := generateWith(chatFolder, "Hi", "-state", path)
			assert.Zero(t, g.status, g.stderr)
		})
	}
	commands.Wait()
	assert.Len(t, transcriptIn(t, path).Messages, 2*count)
	assertUntouched(t, path, contentsOf(t, path))
}
