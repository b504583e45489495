package checkpoint

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// A Source is an opened checkpoint. Its config, its tensors and its other files are all as they
// were at one moment. Any number of goroutines may use it at once.
type Source struct {
	dir    string
	folder fs.FileInfo
	files  listing
	index  index // empty unless the weights are in shards

	// gguf is nil unless the checkpoint is a GGUF file. Then dir is its path, and files has only its parts.
	gguf *ggufModel
}

// openSource finds the files of a folder. Whether they are of one moment is still to be checked.
func openSource(dir string) (*Source, error) {
	files, err := list(dir, nil)
	if err != nil {
		return nil, err
	}
	folder, err := os.Stat(filepath.Clean(dir))
	if err != nil {
		return nil, err
	}
	s := &Source{dir: dir, folder: folder, files: files}
	if s.isSharded() {
		s.index = readIndex(files[indexName])
	}
	for _, name := range s.index.shards {
		files[name] = find(filepath.Join(dir, name))
	}
	return s, nil
}

// isSharded reports whether the index counts. As in transformers, a single file wins over it.
func (s *Source) isSharded() bool { return s.Has(indexName) && s.files.version(singleName) == nil }

// weightNames returns the files that hold or list the weights, and that can be read.
func (s *Source) weightNames() []string {
	names := []string{singleName}
	if s.isSharded() {
		names = append([]string{indexName}, s.index.shards...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return s.files.version(name) == nil })
}

// isCurrent reports whether the folder still has the source's versions, and in the same places.
func (s *Source) isCurrent() bool {
	now, err := list(s.dir, s.index.shards)
	isSame := func(a, b *file) bool { return a.path == b.path && a.is(b) }
	return err == nil && maps.EqualFunc(now, s.files, isSame)
}

// hold opens the first few files, so that a save which replaces them does not disturb their reader.
func (s *Source) hold() {
	names := slices.Concat(s.weightNames(), []string{configName}, s.files.matching(adapterNames),
		s.files.matching(companionNames))
	for _, name := range names[:min(len(names), maxHeld)] {
		if f := s.files[name]; f != nil && f.held == nil {
			f.held, _ = f.open() // Reading the file will report any error.
		}
	}
}

func (s *Source) release() {
	for f := range maps.Values(s.files) {
		if f.held != nil {
			f.held.Close()
			f.held = nil
		}
	}
}

// Path returns the folder or the file, as it was given to [Load].
func (s *Source) Path() string { return s.dir }

// Has reports whether the checkpoint has a file, even one that cannot be read. Only the files that go
// with a model count: its configs, its weights, its tokenizer and its templates.
func (s *Source) Has(name string) bool { return s.files[name] != nil }

func (s *Source) file(name string) *file {
	if s.Has(name) {
		return s.files[name]
	}
	path := filepath.Join(s.dir, name)
	return &file{path: path, err: &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}}
}

// Config reads config.json.
func (s *Source) Config() (*Config, error) {
	if s.gguf != nil {
		return s.ggufConfig()
	}
	if s.isOnlyAdapter() {
		return nil, s.onlyAdapterError()
	}
	if !s.Has(configName) {
		if err := explainGGUFFolder(s.dir); err != nil {
			return nil, err
		}
	}
	return readConfig(s.file(configName))
}

// GenerationConfig reads generation_config.json. Without that file it reads config.json, which had
// its keys before there were generation configs.
func (s *Source) GenerationConfig() (*Config, error) {
	if s.gguf != nil {
		return s.ggufGenerationConfig()
	}
	if !s.Has(generationName) {
		return s.Config()
	}
	return readConfig(s.file(generationName))
}

// Tensors lists the tensors of the model. Those of any [Source.Adapter] are not among them.
func (s *Source) Tensors() (*Tensors, error) {
	switch {
	case s.gguf != nil:
		return s.ggufTensors()
	case s.isSharded():
		return s.index.tensors(s)
	case s.Has(singleName):
		return tensorsOfFile(s.dir, s.files[singleName])
	}
	return nil, noWeights(s.dir)
}

// Open lists the tensors of a safetensors file, or of a folder of them. It keeps no file open, so
// reading a tensor is an error once its file has been replaced.
func Open(path string) (*Tensors, error) {
	if isFolder(path) {
		return Load(path, (*Source).Tensors)
	}
	tensors, err := tensorsOfFile(path, find(path))
	return tensors, untrusted.Printable(err)
}
