package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

// A hook calls a function at its first write.
type hook struct {
	once sync.Once
	do   func()
}

func (h *hook) Write(data []byte) (int, error) {
	h.once.Do(h.do)
	return len(data), nil
}

func TestCommandsRefuseAModelThatIsReplacedAfterItsTokenizerIsRead(t *testing.T) {
	text := writeTemp(t, []byte("Why is the sky blue?"))
	for command, input := range map[string]string{"generate": "Hi", "score": text} {
		dir := chatFolderWith(t, nil)
		replaceTemplate := func() {
			assert.NoError(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte("another"), 0o600))
		}
		// The first write to a terminal shows the progress of loading the weights.
		var stderr strings.Builder
		c := piping("")
		c.out = io.Discard
		c.err = io.MultiWriter(&hook{do: replaceTemplate}, &stderr)
		c.errIsTerminal = true
		assert.Equal(t, statusUnusable, c.execute([]string{command, dir, input, "-tokens", "2"}), command)
		assert.Contains(t, stderr.String(), "changed while it was being read", command)
	}
}
