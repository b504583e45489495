package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/nn"
)

const quantisedFile = "../../model/testdata/gguf/quantised-00001-of-00003.gguf"

func TestAQuantisedFileRunsInInt8ByDefault(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	require.NotEmpty(t, generateWith(quantisedFile, "-state", state, "Hello").answer(t))
	generateWith(quantisedFile, "-state", state, "-precision", "float32", "More").assertRefused(t, `-precision="int8"`)

	text := filepath.Join(t.TempDir(), "text")
	require.NoError(t, os.WriteFile(text, []byte("Some words to score."), 0o600))
	var stdout, stderr strings.Builder
	status := console{out: &stdout, err: &stderr}.execute([]string{"score", quantisedFile, text})
	require.Zero(t, status, stderr.String())
	require.Contains(t, stdout.String(), "Perplexity in int8")

	precision, err := defaultPrecision("../../model/testdata/gguf/llama.gguf")
	require.NoError(t, err)
	require.Equal(t, nn.Float32, precision)
}
