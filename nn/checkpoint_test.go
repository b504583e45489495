package nn_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

func save(t *testing.T, path string, tensors map[string]safetensors.Entry) {
	data, err := io.ReadAll((&safetensors.File{Tensors: tensors}).Reader())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o666))
}

func TestCheckpoint(t *testing.T) {
	dir, x := t.TempDir(), from(t, []float32{1, -2, 0.5, 3}, 2, 2)
	_, err := nn.Open(dir)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, "neither model.safetensors nor")

	index := func(entries string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "model.safetensors.index.json"), []byte(`{"weight_map": {`+entries+`}}`), 0o666))
	}
	index(`"w": "../elsewhere"`)
	require.ErrorContains(t, second(nn.Open(dir)), "want a file in its own folder")

	shard := filepath.Join(dir, "one")
	save(t, shard, map[string]safetensors.Entry{
		"w": safetensors.FromTensor(tensor.Convert[tensor.BFloat16](x)), "eight": safetensors.FromBytes("F8_E4M3", []int{1}, []byte{0}),
	})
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
	for name, message := range map[string]string{"eight": "F8_E4M3", "far": "not-downloaded", "moved": "no such tensor", "other": "has no tensor other"} {
		require.ErrorContains(t, second(nn.Read[float32](c, name)), message)
	}
}
