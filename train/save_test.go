package train

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

const (
	configName  = "config.json"
	weightsName = "model.safetensors"
	stagingName = ".saving"
)

// contents returns the files of a folder that has no other folders.
func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

// servedLoss returns the loss of one sequence, from the logits of package model.
func servedLoss(t *testing.T, dir string, tokens []int) float64 {
	m, err := model.Load(dir, model.Options{})
	require.NoError(t, err)
	logits := tensor.New[float32](len(tokens), m.Vocabulary())
	route := pool.Route{From: []int{pool.None}, To: []int{0}}
	require.NoError(t, m.ServeAll(t.Context(), logits, [][]int{tokens}, m.NewStates(1), route))

	var sum float64
	for i, target := range tokens[1:] {
		var total float64
		for id := range m.Vocabulary() {
			total += math.Exp(float64(logits.At(i, id)))
		}
		sum += math.Log(total) - float64(logits.At(i, target))
	}
	return sum / float64(len(tokens)-1)
}

func TestSavedModelServes(t *testing.T) {
	eachModel(t, func(t *testing.T, dir string) {
		m := mustLoad(t, dir, Options{})
		trainUpTo(t, mustAdamW(t, m), 1)
		saved := filepath.Join(t.TempDir(), "new", "folder")
		require.NoError(t, m.Save(saved))
		require.Equal(t, values(m), values(mustLoad(t, saved, Options{})))

		first := fixedBatch(t)[:1]
		require.InDelta(t, servedLoss(t, saved, first[0].Tokens), mustBackward(t, m, first), 1e-5)
	})
}

func TestSaveKeepsWhatWasNotTrained(t *testing.T) {
	source := folder.CopyOf(t, qwen35).Write("tokenizer.json", "{}").Write("pytorch_model.bin", "stale")
	original := readFixture(t, filepath.Join(source.Dir, weightsName))
	source.Set("lm_head.weight", original["model.language_model.embed_tokens.weight"])
	m := mustLoad(t, source.Dir, Options{})
	require.NoError(t, os.RemoveAll(source.Dir))

	dir := t.TempDir()
	require.NoError(t, m.Save(dir))
	files := contents(t, dir)
	require.Len(t, files, 3)
	require.Equal(t, "{}", files["tokenizer.json"])
	require.Equal(t, strings.ReplaceAll(contents(t, qwen35)[configName], "bfloat16", "float32"), files[configName])

	saved := readFixture(t, filepath.Join(dir, weightsName))
	require.Len(t, saved, len(original), "the copy of the tied embedding should be gone")
	for name, entry := range original {
		require.Equal(t, entry.Shape, saved[name].Shape, name)
		require.Equal(t, original.floats(t, name), saved.floats(t, name), name)
	}
}

func TestSaveReplacesShards(t *testing.T) {
	dir := folder.CopyOf(t, "../layer/testdata/qwen3_next").Write("notes.txt", "mine").Dir
	require.Contains(t, contents(t, dir), "model.safetensors.index.json")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, stagingName, "left by a crash"), 0o777))
	m := mustLoad(t, qwen3Next, Options{})
	require.NoError(t, m.Save(dir))

	require.Equal(t, values(m), values(mustLoad(t, dir, Options{})))
	files := contents(t, dir)
	require.Equal(t, "mine", files["notes.txt"])
	for name := range files {
		require.NotRegexp(t, "index|-of-", name)
	}
}

func TestSaveRefusesTheLeftoversOfAnotherModel(t *testing.T) {
	dir := folder.CopyOf(t, qwen35).Write("chat_template.jinja", "another model's").Dir
	before := contents(t, dir)
	err := mustLoad(t, qwen3Next, Options{}).Save(dir)
	require.ErrorContains(t, err, "chat_template.jinja belongs to another model")
	require.Equal(t, before, contents(t, dir))
}

func TestSaveSparesTheShardsOfOtherModels(t *testing.T) {
	others := []string{"model.fp16-00001-of-00002.safetensors", "model_backup-00001-of-00002.safetensors"}
	const qwenShard = "model.safetensors-00001-of-00001.safetensors"
	source := folder.CopyOf(t, qwen3Next).Write(qwenShard, "old")
	for _, name := range others {
		source.Write(name, "mine")
	}
	require.NoError(t, mustLoad(t, source.Dir, Options{}).Save(source.Dir))

	files := contents(t, source.Dir)
	require.NotContains(t, files, qwenShard)
	for _, name := range others {
		require.Equal(t, "mine", files[name], name)
	}
}

func TestSaveKeepsTheHeadOfAnUntrainedPart(t *testing.T) {
	const name = "mtp.lm_head.weight"
	for _, dir := range []string{qwen35, qwen3Next} {
		source := folder.CopyOf(t, dir).Set(name, folder.Vector(1, 2))
		require.NoError(t, mustLoad(t, source.Dir, Options{}).Save(source.Dir))
		saved := readFixture(t, filepath.Join(source.Dir, weightsName))
		require.Equal(t, []float32{1, 2}, saved.floats(t, name))
	}
}

func TestFailedSaveLeavesTheOldFolder(t *testing.T) {
	dir := folder.CopyOf(t, qwen3Next).Dir
	want := contents(t, dir)

	m := mustLoad(t, dir, Options{})
	find(t, m, "lm_head.weight").Value.Set(float32(math.NaN()), 2, 2)
	require.ErrorContains(t, m.Save(dir), "lm_head.weight has a NaN")
	require.Equal(t, want, contents(t, dir))
}
