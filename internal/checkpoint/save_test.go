package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// texts are the content of a model's files, or of its tensors, by name.
type texts = map[string]string

// weightsOf returns a safetensors file whose tensors hold some texts.
func weightsOf(tensors texts) string {
	file := safetensors.File{Tensors: entries{}}
	for name, text := range tensors {
		file.Tensors[name] = safetensors.FromBytes("U8", []int{len(text)}, []byte(text))
	}
	content, _ := io.ReadAll(file.Reader()) // It is all in memory.
	return string(content)
}

// readWhole returns every tensor and every other file of a model.
func readWhole(s *Source) (texts, error) {
	companions, err := s.Companions()
	if err != nil {
		return nil, err
	}
	whole := texts{}
	for name, file := range companions.files {
		whole[name] = string(file.content)
	}
	tensors, err := s.Tensors()
	if err != nil {
		return nil, err
	}
	for _, name := range tensors.Names() {
		entry, err := tensors.Entry(name)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(entry.Bytes())
		if err != nil {
			return nil, err
		}
		whole[name] = string(content)
	}
	return whole, nil
}

func mustReadWhole(t *testing.T, dir string) texts {
	t.Helper()
	whole, err := Load(dir, readWhole)
	require.NoError(t, err)
	return whole
}

// modelFolder returns the folder of a model whose tensors have one mark, and whose other files have another.
func modelFolder(t *testing.T, tensors, others string) string {
	dir := folder(t, texts{
		configName:            fmt.Sprintf(`{"name": %q}`, others),
		"chat_template.jinja": others,
		"tokenizer.json":      others,
		singleName:            weightsOf(texts{"a": tensors, "b": tensors}),
	})
	require.NoError(t, os.Mkdir(filepath.Join(dir, templatesName), 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir, templatesName, "rag.jinja"), []byte(others), 0o666))
	return dir
}

// splitWeights divides the weights of a modelFolder into two shards.
func splitWeights(t *testing.T, dir, tensors string) string {
	require.NoError(t, os.Remove(filepath.Join(dir, singleName)))
	write(t, dir, "model-1-of-2.safetensors", weightsOf(texts{"a": tensors}))
	write(t, dir, "model-2-of-2.safetensors", weightsOf(texts{"b": tensors}))
	write(t, dir, indexName, `{"weight_map": {"a": "model-1-of-2.safetensors", "b": "model-2-of-2.safetensors"}}`)
	return dir
}

func write(t *testing.T, dir, name, content string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
}

// toSave returns all that it takes to save the model of a folder somewhere else.
func toSave(t *testing.T, dir string) (*Companions, Saving) {
	companions, err := Load(dir, (*Source).Companions)
	require.NoError(t, err)
	weights, err := os.ReadFile(filepath.Join(dir, singleName))
	require.NoError(t, err)
	return companions, Saving{Weights: strings.NewReader(string(weights)), EditConfig: slices.Clone[[]byte]}
}

func copyModel(t *testing.T, from, to string) error {
	companions, saving := toSave(t, from)
	return companions.Save(to, saving)
}

// pathsIn returns all that lies under a folder.
func pathsIn(t *testing.T, dir string) (paths []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

// saver returns a process that runs TestSaverProcess.
func saver(from, to string, stagesToLive int) *exec.Cmd {
	process := exec.Command(os.Args[0], "-test.run=^TestSaverProcess$")
	process.Env = append(os.Environ(), "SAVE_FROM="+from, "SAVE_TO="+to, fmt.Sprint("SAVE_STAGES=", stagesToLive))
	return process
}

const everyStage = -1

// TestSaverProcess saves a model for another test: many times, or once with a kill after some stages.
func TestSaverProcess(t *testing.T) {
	from, to := os.Getenv("SAVE_FROM"), os.Getenv("SAVE_TO")
	stagesToLive, err := strconv.Atoi(os.Getenv("SAVE_STAGES"))
	if err != nil {
		t.Skip("other tests start this one")
	}
	if stagesToLive == everyStage {
		for range 40 {
			require.NoError(t, copyModel(t, from, to))
		}
		return
	}

	companions, saving := toSave(t, from)
	work, err := lockWorkshop(to)
	require.NoError(t, err)
	defer work.unlock()
	old, err := openSource(to)
	require.NoError(t, err)
	files, err := companions.replacementsIn(old, saving)
	require.NoError(t, err)
	stages := work.stages(files)
	if stagesToLive <= len(stages) {
		self, err := os.FindProcess(os.Getpid())
		require.NoError(t, err)
		stages = slices.Insert(stages, stagesToLive, self.Kill)
	}
	require.NoError(t, run(stages))
}

func TestAKillAtEachStageLeavesAWholeModel(t *testing.T) {
	t.Parallel()
	for name, makeOld := range map[string]func(*testing.T) string{
		"other weights": func(t *testing.T) string { return modelFolder(t, "old", "new") },
		"other files":   func(t *testing.T) string { return modelFolder(t, "old", "old") },
		"shards":        func(t *testing.T) string { return splitWeights(t, modelFolder(t, "old", "old"), "old") },
		"no model":      (*testing.T).TempDir,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // Most of the time goes on waiting for the disk.
			killAtEachStage(t, makeOld)
		})
	}
}

// killAtEachStage saves over folders from makeOld, each time in a process that is killed one stage later.
func killAtEachStage(t *testing.T, makeOld func(*testing.T) string) {
	from, next := modelFolder(t, "new", "new"), modelFolder(t, "next", "next")
	wantNew, wantNext := mustReadWhole(t, from), mustReadWhole(t, next)
	old, _ := Load(makeOld(t), readWhole) // It is nil if there is no model.
	var foundOld, foundNew int
	for stages := 0; ; stages++ {
		dir := makeOld(t)
		output, err := saver(from, dir, stages).CombinedOutput()
		if err == nil {
			break
		}
		require.Empty(t, string(output))

		got, _ := Load(dir, readWhole)
		if foundNew == 0 && maps.Equal(got, old) {
			foundOld++
		} else {
			require.Equal(t, wantNew, got, "after %d stages", stages)
			foundNew++
		}

		// Other programs know nothing of the subfolder. They must find the same model, or no config.
		bare := t.TempDir()
		require.NoError(t, os.CopyFS(bare, os.DirFS(dir)))
		require.NoError(t, os.RemoveAll(filepath.Join(bare, workshopName)))
		if _, err := os.Stat(filepath.Join(bare, configName)); err == nil {
			require.Equal(t, got, mustReadWhole(t, bare), "after %d stages", stages)
		}

		require.NoError(t, copyModel(t, next, dir))
		require.Equal(t, wantNext, mustReadWhole(t, dir))
		require.Equal(t, pathsIn(t, next), pathsIn(t, dir))
	}
	require.Positive(t, foundOld)
	require.Positive(t, foundNew)
}

func TestConcurrentProcessesSaveWholeModels(t *testing.T) {
	t.Parallel()
	dir := splitWeights(t, modelFolder(t, "old", "old"), "old")
	sources := []string{modelFolder(t, "one", "one"), modelFolder(t, "two", "two"), modelFolder(t, "six", "two")}
	whole := []texts{mustReadWhole(t, dir)}
	results := make(chan error, len(sources))
	for _, from := range sources {
		whole = append(whole, mustReadWhole(t, from))
		go func() {
			output, err := saver(from, dir, everyStage).CombinedOutput()
			if err != nil {
				err = fmt.Errorf("%w: %s", err, output)
			}
			results <- err
		}()
	}
	for len(results) < len(sources) {
		require.Contains(t, whole, mustReadWhole(t, dir))
	}
	for range sources {
		require.NoError(t, <-results)
	}
	require.Contains(t, whole[1:], mustReadWhole(t, dir))
	require.Equal(t, pathsIn(t, sources[0]), pathsIn(t, dir))
}

func TestAFullDiskLeavesTheOldFolder(t *testing.T) {
	dir := modelFolder(t, "old", "old")
	want, paths := mustReadWhole(t, dir), pathsIn(t, dir)
	companions, saving := toSave(t, modelFolder(t, "new", "new"))
	errFull := errors.New("the disk is full")
	saving.Weights = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errFull))
	require.ErrorIs(t, companions.Save(dir, saving), errFull)
	require.Equal(t, want, mustReadWhole(t, dir))
	require.Equal(t, paths, pathsIn(t, dir))
}

func TestASaveFollowsNoLinkOutOfItsFolder(t *testing.T) {
	dir, elsewhere := modelFolder(t, "old", "old"), folder(t, texts{"precious": ""})
	if os.Symlink(elsewhere, filepath.Join(dir, workshopName)) != nil {
		t.Skip("links are not allowed")
	}
	require.ErrorContains(t, copyModel(t, modelFolder(t, "new", "new"), dir), ".saving is in the way")
	require.Equal(t, []string{".", "precious"}, pathsIn(t, elsewhere))
}
