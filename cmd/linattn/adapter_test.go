package main

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/train"
)

// someAdapter returns the folder of an adapter that changes the answers of chatFolder, and gives its base some name.
func someAdapter(t *testing.T, baseName string) string {
	m, err := train.NewAdapter(chatFolder, train.AdapterOptions{Rank: 2, BaseName: baseName}, train.Options{})
	require.NoError(t, err)
	for _, p := range m.Parameters() {
		for i := range p.Value.Data() {
			p.Value.Data()[i] += float32(math.Sin(float64(i*i))) / 4
		}
	}
	dir := t.TempDir()
	require.NoError(t, m.Save(dir))
	return dir
}

func TestCommandsApplyAnAdapter(t *testing.T) {
	adapter, merged := someAdapter(t, ""), filepath.Join(t.TempDir(), "merged")
	linattn(t, statusRight, "merge", chatFolder, "-adapter", adapter, "-o", merged, "-float32")
	want := generateWith(merged, "Hi").answer(t)
	assert.NotEqual(t, want, generateWith(chatFolder, "Hi").answer(t))
	assert.Equal(t, want, generateWith(chatFolder, "-adapter", adapter, "Hi").answer(t))
	assert.Equal(t, want, generateWith(adapter, "Hi").answer(t), "the adapter names its base")

	text := writeTemp(t, []byte("Why is the sky blue?"))
	scored := linattn(t, statusRight, "score", chatFolder, text, "-adapter", adapter)
	assert.NotEqual(t, scored, linattn(t, statusRight, "score", chatFolder, text))
	assert.Equal(t, scored, linattn(t, statusRight, "score", adapter, text))

	rounded := t.TempDir()
	linattn(t, statusRight, "merge", adapter, "-o", rounded)
	sizeOf := func(dir string) int64 {
		info, err := os.Stat(filepath.Join(dir, "model.safetensors"))
		require.NoError(t, err)
		return info.Size()
	}
	assert.Less(t, sizeOf(rounded), sizeOf(merged)*2/3)
}

func TestAnAdapterMayHaveAHubIDAndATokenizer(t *testing.T) {
	cache, commit := t.TempDir(), strings.Repeat("a", 40)
	t.Setenv("HF_HUB_CACHE", cache)
	t.Setenv("HF_HUB_OFFLINE", "1")
	adapter, snapshot := someAdapter(t, "tiny/chat"), filepath.Join(cache, "models--tiny--tuned", "snapshots", commit)
	require.NoError(t, os.CopyFS(snapshot, os.DirFS(adapter)))
	id := "tiny/tuned@" + commit
	assert.Equal(t, generateWith(chatFolder, "-adapter", adapter, "Hi").answer(t),
		generateWith(chatFolder, "-adapter", id, "Hi").answer(t))
	generateWith(id, "Hi").assertRefused(t, `is an adapter for "tiny/chat", which cannot be found`)

	vocabulary, err := os.ReadFile(filepath.Join(chatFolder, "tokenizer.json"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(adapter, "tokenizer.json"), vocabulary, 0o600))
	template := []byte(`{{ raise_exception("its own template") }}`)
	require.NoError(t, os.WriteFile(filepath.Join(adapter, "chat_template.jinja"), template, 0o600))
	generateWith(chatFolder, "-adapter", adapter, "Hi").assertRefused(t, "its own template")
	merged := t.TempDir()
	linattn(t, statusRight, "merge", chatFolder, "-adapter", adapter, "-o", merged)
	generateWith(merged, "Hi").assertRefused(t, "its own template")
}

func TestAConversationBelongsToItsAdapter(t *testing.T) {
	adapter, state := someAdapter(t, ""), filepath.Join(t.TempDir(), "chat.zip")
	generateWith(chatFolder, "-adapter", adapter, "-state", state, "Hi").answer(t)
	generateWith(chatFolder, "-state", state, "Hi").assertRefused(t, "other weights")
	generateWith(chatFolder, "-adapter", adapter, "-state", state, "Hi").answer(t)
}

func TestAdapterMistakes(t *testing.T) {
	generateWith(chatFolder, "-adapter", "", "Hi").assertRefused(t, "want a folder or a hub id")
	adapter, out := someAdapter(t, ""), filepath.Join(t.TempDir(), "merged")
	for message, args := range map[string][]string{
		"merge takes a model": {chatFolder, "-adapter", adapter},
		"is not an adapter":   {chatFolder, "-o", out},
		"is not empty":        {chatFolder, "-adapter", adapter, "-o", adapter},
	} {
		assert.Contains(t, linattn(t, statusUnusable, append([]string{"merge"}, args...)...), message)
	}
	assert.NoDirExists(t, out)
}
