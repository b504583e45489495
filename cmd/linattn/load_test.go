package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsTakeAHubID(t *testing.T) {
	cache, commit := t.TempDir(), strings.Repeat("a", 40)
	t.Setenv("HF_HUB_CACHE", cache)
	t.Setenv("HF_HUB_OFFLINE", "1")
	snapshot := filepath.Join(cache, "models--tiny--chat", "snapshots", commit)
	require.NoError(t, os.CopyFS(snapshot, os.DirFS(chatFolder)))
	id := "tiny/chat@" + commit

	want := readGreedyAnswers(t)
	assert.Equal(t, want.Chat[0], generateWith(id, want.Prompts[0]).answer(t))
	text := writeTemp(t, []byte(want.Prompts[0]))
	assert.Equal(t, linattn(t, statusRight, "score", chatFolder, text), linattn(t, statusRight, "score", id, text))
	generateWith("tiny/other", "Hi").assertRefused(t, "HF_HUB_OFFLINE")
}
