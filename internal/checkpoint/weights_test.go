package checkpoint

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

type entries = map[string]safetensors.Entry

// counting returns a tensor whose elements count up from 0.
func counting(shape ...int) safetensors.Entry {
	x := tensor.New[float32](shape...)
	for i := range x.Data() {
		x.Data()[i] = float32(i)
	}
	return safetensors.FromTensor(x)
}

func saved(t *testing.T, tensors entries) *Tensors {
	dir := t.TempDir()
	require.NoError(t, (&safetensors.File{Tensors: tensors}).Write(filepath.Join(dir, singleName)))
	files, err := Open(dir)
	require.NoError(t, err)
	return files
}

func discard(int, simd.View) error { return nil }

func TestFindPrefix(t *testing.T) {
	find := func(names ...string) (string, error) {
		tensors := entries{}
		for _, name := range names {
			tensors[name] = counting()
		}
		return saved(t, tensors).FindPrefix("layers.1.mix.", "layers.1.mix.A")
	}
	for want, names := range map[string][]string{
		"":                      {"layers.1.mix.A", "sublayers.1.mix.A", "a.layers.11.mix.A"},
		"language_model.model.": {"language_model.model.layers.1.mix.A", "mtp.layers.1.mix.A", "a.mtp.layers.1.mix.A"},
		"text.":                 {"text.layers.1.mix.A", "text.layers.1.mix.B", "model.layers.1.mix.vision"},
		"backbone.":             {"backbone.layers.1.mix.A", "average.layers.1.mix.A"},
		"unmarked.":             {"unmarked.layers.1.mix.B"},
	} {
		prefix, err := find(names...)
		require.NoError(t, err)
		require.Equal(t, want, prefix)
	}
	_, err := find("mtp.layers.1.mix.A")
	require.ErrorContains(t, err, "no tensor under layers.1.mix.")
	_, err = find("student.layers.1.mix.A", "teacher.layers.1.mix.A")
	require.ErrorContains(t, err, `both "student." and "teacher."`)
}

func TestLargeTensorComesInBands(t *testing.T) {
	const rows, cols = 700, 300
	weights := saved(t, entries{"m.w": counting(rows, 1, cols)}).Weights("m.")
	weights.Workers = 1
	next, bands := 0, 0
	require.NoError(t, weights.Read("w", []int{rows, cols}, func(first int, band simd.View) error {
		values, _ := band.Mat()
		require.Equal(t, next, first)
		next += band.Rows
		require.Equal(t, float32(first*cols), values.Row(0)[0])
		require.Equal(t, float32(next*cols-1), values.Row(band.Rows - 1)[cols-1])
		require.LessOrEqual(t, 4*band.Rows*cols, bandBytes)
		bands++
		return nil
	}))
	require.Equal(t, rows, next)
	require.Greater(t, bands, 2)
}

func TestUnusedTensors(t *testing.T) {
	dir := folder(t, map[string]string{indexName: `{"weight_map": {"m.a": "s", "m.b": "s", "other": "absent"}}`})
	shard := safetensors.File{Tensors: entries{"m.a": counting(), "m.b": counting(), "m.unlisted": counting()}}
	require.NoError(t, shard.Write(filepath.Join(dir, "s")))
	files, err := Open(dir)
	require.NoError(t, err)
	weights := files.Weights("m.")
	require.NoError(t, weights.Read("a", []int{1}, discard))
	require.ErrorContains(t, weights.CheckUsed(func(string) bool { return false }), "the tensor m.b,")
	require.ErrorContains(t, weights.CheckUsed(func(name string) bool { return name == "b" }), "the tensor m.unlisted,")
	require.NoError(t, weights.CheckUsed(func(name string) bool { return name != "a" }))
}

func TestIdentity(t *testing.T) {
	identity := func(prefix string, w safetensors.Entry, settings string) string {
		weights := saved(t, entries{prefix + "w": w, prefix + "unread": counting(len(prefix))}).Weights(prefix)
		require.NoError(t, weights.Read("w", []int{2}, discard))
		return weights.Identity(settings)
	}
	want := identity("a.", counting(2), "")
	require.Equal(t, want, identity("another.", counting(1, 2), ""))
	require.NotEqual(t, want, identity("a.", counting(2), "bound"))
	require.NotEqual(t, want, identity("a.", safetensors.FromTensor(tensor.New[float32](2)), ""))
}

func TestHeaderIsParsedOnce(t *testing.T) {
	const count = 2000
	tensors := entries{}
	for i := range count {
		tensors[fmt.Sprint(i)] = counting()
	}
	weights := saved(t, tensors).Weights("")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, weights.Read("7", []int{1}, discard))
	runtime.ReadMemStats(&after)
	require.Less(t, after.Mallocs-before.Mallocs, uint64(count/10))
}

func TestFileThatChanges(t *testing.T) {
	files := saved(t, entries{"w": counting(2)})
	stale, err := files.Entry("w")
	require.NoError(t, err)
	path := filepath.Join(files.path, singleName)
	require.NoError(t, (&safetensors.File{Tensors: entries{"a": counting(1), "w": counting(3)}}).Write(path))

	_, err = safetensors.Load[float32](stale)
	require.ErrorContains(t, err, "changed while it was being read")

	require.NoError(t, os.Remove(path))
	_, err = safetensors.Load[float32](stale)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestBandsOnAnyWorkersHaveTheChecksumOfTheWhole(t *testing.T) {
	const rows, cols = 700, 301
	entry := counting(rows, cols)
	want := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(want, entry.Bytes())
	require.NoError(t, err)

	weights := saved(t, entries{"w": entry}).Weights("")
	var reported int
	weights.Progress = func(bytes int) { reported += bytes }
	require.NoError(t, weights.Read("w", []int{rows, cols}, discard))
	require.EqualValues(t, size, reported)
	digest := sha256.Sum256(fmt.Appendf(nil, "settings\nw F32 %08x\n", want.Sum32()))
	require.Equal(t, fmt.Sprintf("%x", digest), weights.Identity("settings"))
}

func TestEqualComparesShapesAndEveryBand(t *testing.T) {
	const rows, cols = 300, 301
	changed, err := safetensors.Load[float32](counting(rows, cols))
	require.NoError(t, err)
	changed.Set(-1, rows-1, cols-1)
	files := saved(t, entries{
		"a":        counting(rows, cols),
		"same":     counting(rows, cols),
		"reshaped": counting(cols, rows),
		"changed":  safetensors.FromTensor(changed),
	})
	for other, want := range map[string]bool{"same": true, "reshaped": false, "changed": false, "missing": false} {
		require.Equal(t, want, files.Equal("a", other), other)
	}
}
