package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// A ggufModel is what a [Source] has in place of a folder's files.
type ggufModel struct {
	*gguf.File

	// translation is made when it is first needed, since a tokenizer does without it.
	translation func() (*gguf.Translation, error)
}

// isFile reports whether a path must be that of a GGUF file. Its name need not say so, since ollama's do not.
func isFile(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return filepath.Ext(path) == ".gguf"
	}
	return info.Mode().IsRegular()
}

// partsOf returns the versions that the parts of a GGUF file have now. Their names sort in their order.
func partsOf(path string) listing {
	dir, name := filepath.Split(path)
	parts := listing{}
	for _, part := range gguf.PartNames(name) {
		parts[part] = find(dir + part)
	}
	return parts
}

// attemptGGUF is [attempt] for a GGUF file, which may be any part of several.
func attemptGGUF(path string, read func(*Source) error) error {
	s := &Source{dir: path, files: partsOf(path)}
	defer s.release()
	err := s.openGGUF()
	if err == nil {
		err = read(s)
	}
	if errors.Is(err, errChanged) {
		return changedError(path)
	}
	return err
}

func (s *Source) openGGUF() error {
	parts := s.files.names()
	var whole *gguf.File
	for index, name := range parts {
		f := s.files[name]
		if f.err != nil {
			return f.err
		}
		if index < maxHeld {
			f.held, _ = f.open() // Reading the file will report any error.
		}
		part, err := gguf.Read(f, f.version.Size())
		if err == nil {
			err = part.CheckPart(index, len(parts))
		}
		if err == nil && index > 0 {
			err = whole.Join(part)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		if index == 0 {
			whole = part
		}
	}
	s.gguf = &ggufModel{File: whole}
	s.gguf.translation = sync.OnceValues(func() (*gguf.Translation, error) {
		t, err := gguf.Translate(whole)
		return t, s.named(err)
	})
	return s.named(whole.CheckWhole())
}

// named puts the source's path before an error, unless that is nil.
func (s *Source) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.dir, err)
}

// GGUF returns the header of a GGUF file, or nil if the checkpoint is a folder.
func (s *Source) GGUF() *gguf.File {
	if s.gguf == nil {
		return nil
	}
	return s.gguf.File
}

func (s *Source) ggufConfig() (*Config, error) {
	t, err := s.gguf.translation()
	if err != nil {
		return nil, err
	}
	return s.configOf(t.Config)
}

func (s *Source) ggufGenerationConfig() (*Config, error) {
	keys, err := s.gguf.GenerationConfig()
	if err != nil {
		return nil, s.named(err)
	}
	return s.configOf(keys)
}

func (s *Source) configOf(keys map[string]any) (*Config, error) {
	text, err := json.Marshal(keys)
	if err != nil {
		return nil, s.named(err)
	}
	c := &Config{path: s.dir, err: new(error)}
	return c, json.Unmarshal(text, &c.values)
}

func (s *Source) ggufTensors() (*Tensors, error) {
	t, err := s.gguf.translation()
	if err != nil {
		return nil, err
	}
	entries := make(map[string]safetensors.Entry, len(t.Tensors))
	only := &shard{path: s.dir, tensors: func() (map[string]safetensors.Entry, error) { return entries, nil }}
	shardOf := make(map[string]*shard, len(t.Tensors))
	for name, tensor := range t.Tensors {
		entries[name] = tensor.Entry()
		shardOf[name] = only
	}
	tensors := newTensors(s.dir, shardOf)
	tensors.mayBeQuantised = true
	return tensors, nil
}

// ggufCompanions has only a config. Some of its keys and tensors are in a form that transformers would misread,
// so the config lies in one of a model_type which transformers refuses.
func (s *Source) ggufCompanions() (*Companions, error) {
	t, err := s.gguf.translation()
	if err != nil {
		return nil, err
	}
	config, err := json.MarshalIndent(map[string]any{"model_type": "linattn_gguf", "text_config": t.Config}, "", "  ")
	if err != nil {
		return nil, s.named(err)
	}
	readers := fs.ModePerm
	for part := range maps.Values(s.files) {
		folder, err := os.Stat(filepath.Dir(part.path))
		if err != nil {
			return nil, err
		}
		readers &= readersOf(part.version) & readersOf(folder)
	}
	files := map[string]companion{configName: {content: config, readers: readers}}
	return &Companions{files: files, readers: readers}, nil
}
