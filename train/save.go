package train

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/block/family"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

const (
	configName  = "config.json"
	weightsName = "model.safetensors"
	stagingName = ".saving" // the folder that files are written in, before they take their places
)

// entries are the tensors of a safetensors file, by name.
type entries = map[string]safetensors.Entry

// extras are what a saved folder has beside the parameters.
type extras struct {
	files   map[string][]byte
	tensors entries // those that the loss does not depend on, such as a vision tower's
}

// companions matches the files that go with a model: its tokenizer, its other configs, the code
// that its config may name, and its licence.
var companions = regexp.MustCompile(`^(tokenizer.*|vocab\..*|merges\.txt|chat_template\..*|` +
	`(special_tokens_map|added_tokens|generation_config|.*processor_config)\.json|` +
	`(configuration|modeling|tokenization)_.*\.py|LICENSE.*)$`)

// narrowType matches the keys of a config with which transformers would round the saved weights.
var narrowType = regexp.MustCompile(`("(?:torch_)?dtype"\s*:\s*)"b?float16"`)

// shards matches the files of a model that transformers saved in several parts. It leaves out
// those of a variant, such as model.fp16-00001-of-00002.safetensors, which a save does not replace.
var shards = regexp.MustCompile(`^model\.safetensors\.index\.json$|` +
	`^model(\.safetensors)?-\d+-of-\d+\.safetensors$`)

func (x *extras) readFiles(source *checkpoint.Source) error { return x.readFolder(source.Path()) }

func (x *extras) readFolder(dir string) error {
	config, err := checkpoint.ReadText(filepath.Join(dir, configName))
	if err != nil {
		return err
	}
	x.files = map[string][]byte{configName: narrowType.ReplaceAll(config, []byte(`$1"float32"`))}

	names, err := filesMatching(dir, companions)
	if err != nil {
		return err
	}
	for _, name := range names {
		x.files[name], err = os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
	}
	return nil
}

func filesMatching(dir string, pattern *regexp.Regexp) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && pattern.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// readTensors copies the untrained tensors to memory, since a save may replace their files.
func (x *extras) readTensors(folder *family.Checkpoint) error {
	x.tensors = entries{}
	for _, name := range folder.Files.Names() {
		if !folder.IsSkipped(name) || isCopyOfEmbedding(folder, name) {
			continue
		}
		entry, err := folder.Files.Entry(name)
		if err != nil {
			return err
		}
		data := make([]byte, entry.Bytes().Size())
		if _, err := io.ReadFull(entry.Bytes(), data); err != nil {
			return folder.Files.Errorf(name, "cannot be read: %w", err)
		}
		x.tensors[name] = safetensors.FromBytes(entry.Type, entry.Shape, data)
	}
	return nil
}

// isCopyOfEmbedding reports whether a tensor is a head that is stored although it is tied. Such a copy
// would go stale, and transformers then unties the two.
func isCopyOfEmbedding(folder *family.Checkpoint, name string) bool {
	s := folder.Settings
	isHead := name == "lm_head.weight" || strings.HasSuffix(name, ".lm_head.weight")
	return isHead && s.Head == s.Embedding && folder.Files.Equal(name, s.Embedding+".weight")
}

// Save writes a folder that transformers and model.Load both read. It has the parameters in float32,
// the config, the tokenizer's files, and any tensors that were loaded and not trained.
//
// The folder may exist, and may be the one that the model came from. No file is replaced until all
// are on the disk, so a save that fails or is interrupted leaves the old model whole. Files that
// are no part of a model stay. A folder with another model is refused if that has a file which this one
// would not replace, such as a chat template.
func (m *Model) Save(dir string) error {
	if !m.isLoaded() {
		return named(errNotLoaded)
	}
	if err := m.checkValues(); err != nil {
		return named(err) // no one could load the folder
	}
	if err := m.extras.checkLeftovers(dir); err != nil {
		return named(err)
	}
	weights := safetensors.File{Tensors: entries{}, Metadata: map[string]string{"format": "pt"}}
	maps.Copy(weights.Tensors, m.extras.tensors)
	for _, p := range m.parameters {
		weights.Tensors[p.Name] = safetensors.FromTensor(p.Value)
	}
	files := map[string]io.Reader{weightsName: weights.Reader()}
	for name, content := range m.extras.files {
		files[name] = bytes.NewReader(content)
	}
	if err := replaceFiles(dir, files); err != nil {
		return named(err)
	}
	return named(removeShards(dir))
}

// checkLeftovers returns an error if a folder holds another model, some of whose files would stay
// and then pass for this model's.
func (x *extras) checkLeftovers(dir string) error {
	var old extras
	holdsModel := old.readFolder(dir) == nil
	if !holdsModel || bytes.Equal(old.files[configName], x.files[configName]) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(old.files)) {
		if _, replaced := x.files[name]; !replaced {
			return fmt.Errorf("%s belongs to another model, and would pass for this one's; "+
				"remove it, or save to another folder", filepath.Join(dir, name))
		}
	}
	return nil
}

// replaceFiles writes some files beside those of a folder, and only then renames them.
func replaceFiles(dir string, files map[string]io.Reader) error {
	if dir == "" {
		return errors.New("the folder's name is empty")
	}
	staging := filepath.Join(dir, stagingName)
	if err := os.MkdirAll(staging, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(staging) // with anything that an interrupted save left there

	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder, and a file must take its place", filepath.Join(dir, name))
		}
		if err := writeToDisk(filepath.Join(staging, name), files[name]); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := os.Rename(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func writeToDisk(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Sync(), file.Close())
}

// removeShards removes the parts of an older model, as transformers does. Until then, every reader
// prefers the single file to them.
func removeShards(dir string) error {
	names, err := filesMatching(dir, shards)
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}
