package tokenizer

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint"
)

// tiny is a folder in Qwen's style. testdata/fixtures.py writes it, and the results of transformers.
const tiny = "testdata/tiny"

type object = map[string]any

// A variant is the tiny tokenizer with some keys replaced, and what transformers makes of texts.json.
type variant struct {
	Name    string
	Changes json.RawMessage
	Config  json.RawMessage
	IDs     [][]int
	Plain   map[int][]int  // with split_special_tokens, where that differs from IDs
	Decoded map[int]string // where that differs from the text
	Streams []struct {
		IDs          []int
		Alone, After string // decoded at the start of a text, and after a word
	}
}

func fixture[T any](t testing.TB, name string) T {
	var value T
	require.NoError(t, checkpoint.ReadJSON(filepath.Join("testdata", name), &value))
	return value
}

func writeFile(t testing.TB, dir, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func writeJSON(t testing.TB, dir, name string, value any) {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	writeFile(t, dir, name, string(data))
}

// folderWith writes the tiny tokenizer.json alone, with the keys of changes in place of its own.
// The model's keys are replaced one by one.
func folderWith(t testing.TB, changes string) string { return folderFrom(t, "tiny", changes) }

// folderFrom is folderWith for any folder in testdata.
func folderFrom(t testing.TB, base, changes string) string {
	file := fixture[object](t, base+"/tokenizer.json")
	model := file["model"].(object)
	require.NoError(t, json.Unmarshal([]byte(changes), &file))
	maps.Copy(model, file["model"].(object))
	file["model"] = model
	dir := t.TempDir()
	writeJSON(t, dir, "tokenizer.json", file)
	return dir
}

func mustLoad(t testing.TB, dir string) *Tokenizer {
	tok, err := Load(dir)
	require.NoError(t, err)
	return tok
}

func (v variant) load(t testing.TB) *Tokenizer { return v.loadFrom(t, "tiny") }

func (v variant) loadFrom(t testing.TB, base string) *Tokenizer {
	dir := folderFrom(t, base, string(v.Changes))
	writeFile(t, dir, "tokenizer_config.json", string(v.Config))
	return mustLoad(t, dir)
}

func decode(t testing.TB, tok *Tokenizer, ids []int) string {
	text, err := tok.Decode(ids)
	require.NoError(t, err)
	return text
}
