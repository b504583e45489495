package nn_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

func TestCheckpoint(t *testing.T) {
	dir, x := t.TempDir(), from(t, []float32{1, -2, 0.5, 3}, 2, 2)
	_, err := nn.Open(dir)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, "neither model.safetensors nor")

	index := func(entries string) {
		path := filepath.Join(dir, "model.safetensors.index.json")
		require.NoError(t, os.WriteFile(path, []byte(`{"weight_map": {`+entries+`}}`), 0o666))
	}
	index(`"w": "../elsewhere"`)
	require.ErrorContains(t, second(nn.Open(dir)), "want a file in its own folder")

	shard := filepath.Join(dir, "one")
	file := safetensors.File{Tensors: map[string]safetensors.Entry{
		"w":     safetensors.FromTensor(tensor.Convert[tensor.BFloat16](x)),
		"eight": safetensors.FromBytes("F8_E4M3", []int{1}, []byte{0}),
	}}
	require.NoError(t, file.Write(shard))
	index(`"w": "one", "eight": "one", "moved": "one", "far": "not-downloaded"`)
	for path, names := range map[string][]string{dir: {"eight", "far", "moved", "w"}, shard: {"eight", "w"}} {
		c, err := nn.Open(path)
		require.NoError(t, err)
		require.Equal(t, names, c.Names())
		dtype, err := c.Type("w")
		require.NoError(t, err)
		require.Equal(t, "BF16", dtype)
		got, err := nn.Read[float32](c, "w")
		require.NoError(t, err)
		require.Equal(t, x, got)
	}

	c, err := nn.Open(dir)
	require.NoError(t, err)
	for name, message := range map[string]string{
		"eight": "eight has type F8_E4M3",
		"far":   "not-downloaded",
		"moved": "no such tensor",
		"other": "has no tensor other",
	} {
		require.ErrorContains(t, second(nn.Read[float32](c, name)), message)
	}
}

func TestCheckpointThatWasNotOpened(t *testing.T) {
	for _, c := range []*nn.Checkpoint{nil, {}} {
		require.Empty(t, c.Names())
		require.ErrorContains(t, second(c.Type("w")), "want one from Open")
		require.ErrorContains(t, second(nn.Read[float32](c, "w")), "want one from Open")
	}
}

func TestWrite(t *testing.T) {
	dir, x := t.TempDir(), from(t, []float32{1, -2, 0.5, 3}, 2, 2)
	path := filepath.Join(dir, "model.safetensors")
	require.NoError(t, nn.Write(path, map[string]any{"replaced": x}, nil))
	require.NoError(t, nn.Write(path, map[string]any{
		"F64":  tensor.Convert[float64](x),
		"F32":  x.Permute(1, 0).Contiguous().Permute(1, 0),
		"BF16": tensor.Convert[tensor.BFloat16](x),
		"F16":  tensor.Convert[tensor.Float16](x),
	}, map[string]string{"format": "pt"}))

	for message, tensors := range map[string]map[string]any{
		`"a" is a []float32`:         {"a": x.Data()},
		`"b" is nil`:                 {"b": (*tensor.Tensor[float32])(nil)},
		`"c" is nil or a zero value`: {"c": new(tensor.Tensor[float32])},
		`named "__metadata__"`:       {"__metadata__": x},
		`named "\xff"`:               {"\xff": x},
	} {
		require.ErrorContains(t, nn.Write(path, tensors, nil), message)
	}
	require.ErrorContains(t, nn.Write(path, nil, map[string]string{"note": "\xff"}), "not valid UTF-8")
	require.ErrorContains(t, nn.Write(dir, nil, nil), "not a regular file")

	c, err := nn.Open(dir)
	require.NoError(t, err)
	require.Equal(t, []string{"BF16", "F16", "F32", "F64"}, c.Names())
	for _, name := range c.Names() {
		dtype, err := c.Type(name)
		require.NoError(t, err)
		require.Equal(t, name, dtype)
		got, err := nn.Read[float32](c, name)
		require.NoError(t, err)
		require.Equal(t, x, got)
	}
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(content), `"__metadata__":{"format":"pt"}`)
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 1, "no temporary file is left")
}
