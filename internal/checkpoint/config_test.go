package checkpoint

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// folder returns a new folder with these files.
func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
	}
	return dir
}

func config(t *testing.T, text string) *Config {
	c, err := Load(folder(t, map[string]string{"config.json": text}), (*Source).Config)
	require.NoError(t, err)
	return c
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	const clean = `{"n": 3, "note": "a \" NaN é", "limit": [0, Infinity], "old": [{"__float__": "-Infinity"}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\uFEFF" + clean + "\r\n", utf16} {
		c := config(t, text)
		require.Equal(t, 3, c.Size("n", 1))
		require.Equal(t, `a " NaN é`, c.String("note", ""))
		require.Equal(t, []Number{0, Number(math.Inf(1))}, c.Numbers("limit"))
		require.Equal(t, []Number{Number(math.Inf(-1))}, c.Numbers("old"))
		require.NoError(t, c.Err())
	}
}

func TestConfigDefaults(t *testing.T) {
	c := config(t, `{"null": null, "N": 3}`)
	for _, key := range []string{"null", "n"} {
		require.False(t, c.Has(key))
		require.Equal(t, 7, c.Size(key, 7))
		require.True(t, c.Object(key).Bool("inner", true))
	}
	require.NoError(t, c.Err())
}

func TestConfigNamesTheFirstBadKey(t *testing.T) {
	const text = `{"s": "x", "minus": -7, "nan": NaN, "o": {"list": [1, "2"]}}`
	for message, read := range map[string]func(*Config){
		`s is "x", want a whole number from 1 to 65536`: func(c *Config) { c.Size("s", 1) },
		`minus is -7, want a whole number from 1 to`:    func(c *Config) { c.Size("minus", 1) },
		`absent is missing, want a whole number`:        func(c *Config) { c.Size("absent", 0) },
		`minus is -7, want a number from 0 up`:          func(c *Config) { c.Epsilon("minus", 1) },
		`nan is {"__float__":"NaN"}, want a finite`:     func(c *Config) { c.Float("nan", 1) },
		`s is "x", want true or false`:                  func(c *Config) { c.Bool("s", true) },
		`s is "x", want a or b`:                         func(c *Config) { c.Choice("s", "a", "b") },
		`s is "x", want an object`:                      func(c *Config) { c.Object("s") },
		`o.list is [1,"2"], want a list of whole`:       func(c *Config) { c.Object("o").Ints("list") },
	} {
		c := config(t, text)
		read(c)
		c.Strings("o")
		require.ErrorContains(t, c.Err(), "config.json: "+message)
	}
}

func TestUnusableFoldersNameTheCause(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
	readers := map[string]func(dir string) error{
		"config.json": func(dir string) error { _, err := Load(dir, (*Source).Config); return err },
		singleName:    func(dir string) error { _, err := Open(dir); return err },
		indexName:     func(dir string) error { _, err := Open(dir); return err },
	}
	for name, read := range readers {
		err := read(folder(t, map[string]string{name: pointer}))
		require.ErrorContains(t, err, name)
		require.ErrorContains(t, err, "a Git LFS pointer")

		dir := t.TempDir()
		if os.Symlink("../../blobs/0123", filepath.Join(dir, name)) == nil { // Windows may not allow it
			err = read(dir)
			require.ErrorContains(t, err, name+" is a dangling symbolic link")
			require.ErrorIs(t, err, fs.ErrNotExist)
		}
	}
	for name, advice := range map[string]string{
		"pytorch_model.bin":                " is not safetensors",
		"model-00001-of-00002.safetensors": " is a shard",
		"adapter_model.safetensors":        " is only an adapter",
		"consolidated.safetensors":         " has another name",
	} {
		_, err := Open(folder(t, map[string]string{name: "", "optimizer.pt": "", "training_args.bin": ""}))
		require.ErrorContains(t, err, name+advice)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	_, err := Open(folder(t, map[string]string{indexName: "\uFEFF{}"}))
	require.ErrorContains(t, err, "has no weight_map")
}
