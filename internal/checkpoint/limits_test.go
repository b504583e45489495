package checkpoint

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

// readAll reads a folder as a model, a tokenizer and a trainer would.
func readAll(dir string) error {
	_, err := Load(dir, func(s *Source) (texts, error) {
		if _, err := s.Config(); err != nil {
			return nil, err
		}
		return readWhole(s)
	})
	if err != nil {
		return err
	}
	var tokenizer any
	return ReadJSON(filepath.Join(dir, "tokenizer.json"), &tokenizer)
}

// headed returns a safetensors file that is only a header.
func headed(header string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header
}

func requireCheapRefusal(t *testing.T, dir, message string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := readAll(dir)
	runtime.ReadMemStats(&after)
	require.ErrorContains(t, err, message)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20))
}

func TestFilesPastALimitAreRefused(t *testing.T) {
	list := func(item string, n int) string { return `{"a": [` + strings.Repeat(item+",", n) + item + "]}" }
	nested := `{"a":` + "\n" + strings.Repeat("[", 1_000_000)
	var shards strings.Builder
	for i := range maxShards {
		fmt.Fprintf(&shards, `"%d": "%d",`, i, i)
	}
	axes := `{"w": {"dtype": "U8", "data_offsets": [0, 1], "shape": [` + strings.Repeat("1,", 64) + "1]}}"

	for _, c := range []struct{ name, content, message string }{
		{configName, nested, "config.json: the JSON is nested past the limit of 100 levels, on line 2"},
		{configName, list("0", configLimit.values), "past the limit of 500000 values"},
		{configName, list("NaN", 10_000), "past the limit of 10000 numbers that are not finite"},
		{configName, "{\n\"a\": NaN,\n\"b\" 1\n}", "after object key, on line 3"},
		{"tokenizer.json", list("0", otherLimit.values), "past the limit of 8000000 values"},
		{indexName, `{"weight_map": {` + shards.String() + `"last": "last"}}`, "past the limit of 10000 shards"},
		{indexName, list("0", indexLimit.values), "past the limit of 1000000 values"},
		{singleName, headed(nested), "in the file's header, the JSON is nested past the limit"},
		{singleName, headed(list("0", 1_000_000)), "in the file's header, the JSON is past the limit"},
		{singleName, headed(axes), "has 65 axes, past the limit of 64"},
	} {
		requireCheapRefusal(t, folder(t, withFile(c.name, c.content)), c.message)
	}
}

// withFile returns the files of a small model, with one added or replaced.
func withFile(name, content string) texts {
	files := texts{configName: "{}", "tokenizer.json": "{}", singleName: weightsOf(texts{"a": "a"}), name: content}
	if name == indexName {
		delete(files, singleName)
	}
	return files
}

func TestHugeFilesAreRefusedUnread(t *testing.T) {
	limits := map[string]textLimit{configName: configLimit, indexName: indexLimit, "LICENSE": otherLimit}
	for name, limit := range limits {
		dir := folder(t, withFile(name, ""))
		require.NoError(t, os.Truncate(filepath.Join(dir, name), limit.bytes+1))
		requireCheapRefusal(t, dir, fmt.Sprintf("%s has %d bytes, past the limit", name, limit.bytes+1))
	}

	dir := folder(t, withFile("LICENSE", ""))
	for _, name := range []string{"LICENSE", "vocab.json", "merges.txt", "tiktoken.model"} {
		write(t, dir, name, "")
		require.NoError(t, os.Truncate(filepath.Join(dir, name), otherLimit.bytes))
	}
	requireCheapRefusal(t, dir, "past the limit of 1000 files and 200 MiB")
}

func requirePrintable(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
		require.Less(t, len(err.Error()), 10_000)
	}
}

func TestErrorsHaveNoControlCharacters(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, index := range []string{
		`{"weight_map": {"\u001b[2J\n\u009b": "../a"}}`,
		`{"weight_map": {"a": "\u001b[2J"}}`,
		`{"weight_map": {"\u001b[2J` + long + `": "config.json/../../a"}}`,
	} {
		err := readAll(folder(t, withFile(indexName, index)))
		require.ErrorContains(t, err, `\x1b[2J`)
		requirePrintable(t, err)
	}
}

func FuzzFolder(f *testing.F) {
	names := []string{configName, indexName, singleName, "tokenizer.json"}
	f.Add(uint8(0), "\uFEFF"+`{"a": [-Infinity, "\"NaN"], "b": {"c": null}}`)
	f.Add(uint8(0), "\xff\xfe{\x00}\x00")
	f.Add(uint8(1), `{"weight_map": {"a": "config.json", "\u001b": "b/.."}}`)
	f.Add(uint8(2), weightsOf(texts{"a": "abc", "\x1b": ""}))
	f.Add(uint8(3), "[[{}]]")
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		requirePrintable(t, readAll(folder(t, withFile(names[int(which)%len(names)], content))))
	})
}

func FuzzReadSlot(f *testing.F) {
	var seed bytes.Buffer
	require.NoError(f, WriteSlot(&seed, label, entries{"state": counting(3), "other": counting(2, 2)}))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, file []byte) {
		state := make([]float32, 3)
		err := ReadSlot(bytes.NewReader(file), label, func(p *SlotPlan) { p.Float32s(state, "state", 3) })
		requirePrintable(t, err)
		if err == nil {
			require.Equal(t, []float32{0, 1, 2}, state)
		}
	})
}
