package train_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
	"github.com/linattn/linattn/train"
)

const (
	templateFile   = "chat_template.jinja"
	generationFile = "generation_config.json"
	configFile     = "config.json"
	weightsFile    = "model.safetensors"
)

func smallFolder(t *testing.T) folder.Copy { return folder.CopyOf(t, "../model/testdata/mamba2") }

func loadFolder(t *testing.T, f folder.Copy) *train.Model {
	t.Helper()
	m, err := train.Load(f.Dir, train.Options{})
	require.NoError(t, err)
	return m
}

func textOf(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

// servedPrint and trainedPrint load a folder, and return a result that depends on its weights and its config.
func servedPrint(t *testing.T, dir string) string {
	m, err := model.Load(dir, model.Options{})
	require.NoError(t, err)
	logits := tensor.New[float32](1, m.Vocabulary())
	route := pool.Route{From: []int{pool.None}, To: []int{0}}
	require.NoError(t, m.Serve(t.Context(), logits, [][]int{{1, 2, 3}}, m.NewStates(1), route))
	return fmt.Sprint(logits.Data())
}

func trainedPrint(t *testing.T, dir string) string {
	m, err := train.Load(dir, train.Options{})
	require.NoError(t, err)
	loss, err := m.Loss(t.Context(), []train.Example{{Tokens: []int{1, 2, 3}}})
	require.NoError(t, err)
	return fmt.Sprint(loss)
}

func TestLoadsDuringConcurrentSavesAreWhole(t *testing.T) {
	for name, epsilons := range map[string][2]string{"one config": {"0.1", "0.1"}, "two configs": {"0.1", "0.2"}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			var models []*train.Model
			whole := map[string]bool{}
			for seed, epsilon := range epsilons {
				source := smallFolder(t).Add(`"layer_norm_epsilon": `+epsilon).Write(templateFile, epsilon)
				m, err := train.New(source.Dir, uint64(seed), train.Options{})
				require.NoError(t, err)
				require.NoError(t, m.Save(dir))
				models = append(models, m)
				whole[servedPrint(t, dir)] = true
				whole[trainedPrint(t, dir)] = true
			}
			require.Len(t, whole, 4)

			var savers sync.WaitGroup
			var done atomic.Bool
			stop := func() {
				done.Store(true)
				savers.Wait()
			}
			defer stop()
			for _, m := range models {
				savers.Go(func() {
					for !done.Load() && assert.NoError(t, m.Save(dir)) {
						runtime.Gosched()
					}
				})
			}
			for range 100 {
				require.True(t, whole[servedPrint(t, dir)], "model.Load gave a mix")
				require.True(t, whole[trainedPrint(t, dir)], "train.Load gave a mix")
			}
			stop()
			require.True(t, whole[servedPrint(t, dir)])
			require.NoDirExists(t, filepath.Join(dir, ".saving"))
		})
	}
}

func TestSaveRefusesWhatWouldPassForItsOwn(t *testing.T) {
	m := loadFolder(t, smallFolder(t))
	for _, name := range []string{
		templateFile, generationFile, "tiktoken.model", "rwkv_vocab_v20230424.txt",
		"additional_chat_templates/tool_use.jinja", "adapter_config.json", "adapter_model.safetensors",
	} {
		other := smallFolder(t) // It has the same config.
		require.NoError(t, os.Mkdir(filepath.Join(other.Dir, "additional_chat_templates"), 0o777))
		before := textOf(t, other.Write(name, "{}").Dir, weightsFile)
		require.ErrorContains(t, m.Save(other.Dir), filepath.FromSlash(name)+" belongs to")
		require.Equal(t, before, textOf(t, other.Dir, weightsFile))
		require.NoDirExists(t, filepath.Join(other.Dir, ".saving"))
	}
}

func TestSaveKeepsATokenizerThatWaitsForItsModel(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokenizer.json"), []byte("mine"), 0o666))
	require.NoError(t, loadFolder(t, smallFolder(t)).Save(dir))
	require.Equal(t, "mine", textOf(t, dir, "tokenizer.json"))
}

func TestSaveKeepsTheEditsInItsOwnFolders(t *testing.T) {
	source := smallFolder(t).Write(templateFile, "loaded").Write(generationFile, "{}")
	m := loadFolder(t, source)
	copied := smallFolder(t)
	require.NoError(t, m.Save(copied.Dir))

	for _, f := range []folder.Copy{source, copied} {
		f.Write(templateFile, "edited").Write("tokenizer.json", "added").Add(`"eos_token_id": 7, "note": "mine"`)
		require.NoError(t, os.Remove(filepath.Join(f.Dir, generationFile)))
		renamed := filepath.Join(t.TempDir(), "renamed")
		for _, dir := range []string{f.Dir, f.Dir, renamed} {
			if dir == renamed {
				require.NoError(t, os.Rename(f.Dir, renamed))
			}
			m.Parameters()[0].Value.Data()[0]++
			require.NoError(t, m.Save(dir))
			require.Equal(t, "edited", textOf(t, dir, templateFile))
			require.Equal(t, "added", textOf(t, dir, "tokenizer.json"))
			require.Contains(t, textOf(t, dir, configFile), `"eos_token_id": 7, "note": "mine"`)
			require.NotContains(t, textOf(t, dir, configFile), "bfloat16")
			require.NoFileExists(t, filepath.Join(dir, generationFile))

			saved, err := train.Load(dir, train.Options{})
			require.NoError(t, err)
			require.Equal(t, m.Parameters()[0].Value.Data(), saved.Parameters()[0].Value.Data())
		}
	}
}

func TestSaveRefusesAConfigThatIsNoLongerItsOwn(t *testing.T) {
	source := smallFolder(t)
	m := loadFolder(t, source)
	edited := textOf(t, source.Add(`"hidden_size": 3`).Dir, configFile)
	require.ErrorContains(t, m.Save(source.Dir), "has been edited, and its hidden_size is no longer this model's")
	require.Equal(t, edited, textOf(t, source.Dir, configFile))
}

func TestSaveKeepsModesAndPrivacy(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	withMode := func(template string, mode fs.FileMode) folder.Copy {
		f := smallFolder(t).Write(templateFile, template)
		require.NoError(t, os.Chmod(f.Dir, 0o755))
		for _, name := range []string{configFile, weightsFile, templateFile} {
			require.NoError(t, os.Chmod(filepath.Join(f.Dir, name), mode))
		}
		return f
	}
	requireSaves := func(m *train.Model, dir string, want fs.FileMode) {
		t.Helper()
		require.NoError(t, m.Save(dir))
		for _, name := range []string{configFile, weightsFile, templateFile} {
			info, err := os.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			require.Equal(t, want, info.Mode(), name)
		}
	}
	public := loadFolder(t, withMode("public", 0o644))
	for _, mode := range []fs.FileMode{0o600, 0o640, 0o666, 0o444} {
		own := withMode("own", mode)
		requireSaves(loadFolder(t, own), own.Dir, mode)
		requireSaves(public, withMode("another", mode).Dir, mode)
	}

	private := loadFolder(t, withMode("private", 0o600))
	requireSaves(private, t.TempDir(), 0o600)
	requireSaves(private, withMode("another", 0o644).Dir, 0o600)

	inPrivateFolder := withMode("private", 0o644)
	require.NoError(t, os.Chmod(inPrivateFolder.Dir, 0o700))
	requireSaves(loadFolder(t, inPrivateFolder), t.TempDir(), 0o600)
}

func TestHalfAnAdapterBesideTheWeightsIsRefused(t *testing.T) {
	for name, message := range map[string]string{
		"adapter_config.json":       "adapter_model.safetensors",
		"adapter_model.safetensors": "adapter_config.json",
		"adapter_model.bin":         "adapter_model.bin is not safetensors",
	} {
		dir := smallFolder(t).Write(name, "{}").Dir
		_, err := model.Load(dir, model.Options{})
		require.ErrorContains(t, err, message)
		_, err = layer.Load(dir, 0)
		require.ErrorContains(t, err, message)
		_, err = train.Load(dir, train.Options{})
		require.ErrorContains(t, err, message)
	}
}

func TestAnOptimiserNeedsAReaderOrAWriter(t *testing.T) {
	optimiser, err := train.NewAdamW(loadFolder(t, smallFolder(t)), train.AdamWOptions{})
	require.NoError(t, err)
	require.ErrorContains(t, optimiser.Save(nil), "the writer is nil")
	require.ErrorContains(t, optimiser.Restore(nil), "the reader is nil")
}
