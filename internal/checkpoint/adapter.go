package checkpoint

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// This file reads and saves the two files of a PEFT adapter. Package peft knows what they mean.

// An Adapter is the files of a PEFT adapter.
type Adapter struct {
	Config  *Config
	Tensors *Tensors
	AdapterSaving
}

// An AdapterSaving is what is saved of an adapter beside its tensors.
type AdapterSaving struct {
	ConfigText []byte

	// barred has the permissions that new files must not have, since those that they came from lacked them.
	barred fs.FileMode
}

// LoadAdapter is [Load] for a folder that must have an adapter.
func LoadAdapter[T any](dir string, read func(*Source) (T, error)) (T, error) {
	var none T
	if isFile(dir) {
		return none, fmt.Errorf("the adapter %s is a file, want a folder with %s and %s", dir, adapterConfigName, adapterName)
	}
	return Load(dir, func(s *Source) (T, error) {
		if !s.HasAdapter() {
			return none, fmt.Errorf("%s is not an adapter, since it has no %s: %w", dir, adapterConfigName, fs.ErrNotExist)
		}
		return read(s)
	})
}

// HasAdapter reports whether the folder has any file of an adapter.
func (s *Source) HasAdapter() bool { return len(s.files.matching(adapterNames)) > 0 }

// isOnlyAdapter reports whether the folder has an adapter and no model.
func (s *Source) isOnlyAdapter() bool { return s.Has(adapterConfigName) && !s.Has(configName) }

// IsSameFolder reports whether two sources were opened from one folder.
func (s *Source) IsSameFolder(other *Source) bool { return os.SameFile(s.folder, other.folder) }

// AdapterBase returns the path or the hub id of the model that an adapter was made for, and any revision. The name is ""
// unless the folder has only an adapter, whose config can be read and has one. Loading the folder will say why not.
func AdapterBase(dir string) (name, revision string) {
	s, err := openSource(dir)
	if err != nil || !s.isOnlyAdapter() {
		return "", ""
	}
	c, err := readConfig(s.file(adapterConfigName))
	if err != nil {
		return "", ""
	}
	return c.String("base_model_name_or_path", ""), c.String("revision", "")
}

func (s *Source) onlyAdapterError() error {
	var hint string
	if base, _ := AdapterBase(s.dir); base != "" {
		hint = fmt.Sprintf(" (it was made for %.200q)", base)
	}
	return fmt.Errorf("%s has no %s, and %s %s%s: %w",
		s.dir, configName, adapterConfigName, onlyAnAdapter, hint, fs.ErrNotExist)
}

// Adapter reads the config of the folder's adapter, and lists its tensors.
func (s *Source) Adapter() (*Adapter, error) {
	if s.Has("adapter_model.bin") && !s.Has(adapterName) {
		return nil, fmt.Errorf("%s is not safetensors; load the adapter in PEFT and call save_pretrained",
			s.file("adapter_model.bin").path)
	}
	config, weights := s.file(adapterConfigName), s.file(adapterName)
	var (
		a   Adapter
		err error
	)
	a.Config, err = readConfig(config)
	if err != nil {
		return nil, err
	}
	a.ConfigText, err = config.text(configLimit)
	if err != nil {
		return nil, err
	}
	a.Tensors, err = tensorsOfFile(weights.path, weights)
	if err != nil {
		return nil, err
	}
	a.barred = fs.ModePerm &^ (readersOf(weights.version) & readersOf(s.folder))
	return &a, nil
}

// Merge makes the companions those of a model that an adapter has been merged into. If the adapter's folder has a
// tokenizer, that replaces the base's, since it is the one that the adapter was trained with.
func (c *Companions) Merge(adapter *Source) error {
	c.readers &= readersOf(adapter.files.version(adapterName)) & readersOf(adapter.folder)
	if !adapter.Has(tokenizerName) {
		return nil
	}
	files, err := adapter.readCompanions()
	if err != nil {
		return err
	}
	maps.DeleteFunc(c.files, func(name string, _ companion) bool { return tokenizerNames.MatchString(name) })
	maps.DeleteFunc(files, func(name string, _ companion) bool { return !tokenizerNames.MatchString(name) })
	maps.Copy(c.files, files)
	c.homes = nil // The base's folder has the other tokenizer, which a save there must not keep.
	return nil
}

// Save puts an adapter in a folder, in place of any other, given the bytes of its safetensors file. It is as safe
// as [Companions.Save]. A folder with a whole model is refused, since the adapter would change that model.
func (a AdapterSaving) Save(dir string, weights io.Reader) error {
	return untrusted.Printable(a.save(dir, weights))
}

func (a AdapterSaving) save(dir string, weights io.Reader) error {
	work, old, err := beginSave(dir)
	if err != nil {
		return err
	}
	defer work.unlock()

	if old.Has(configName) || old.Has(singleName) || old.Has(indexName) {
		return fmt.Errorf("%s has a whole model, which an adapter there would change; save to another folder", dir)
	}
	readers := fs.ModePerm &^ a.barred
	files := map[string]replacement{adapterName: {content: weights, readers: readers}}
	if !old.file(adapterConfigName).holds(a.ConfigText) {
		files[adapterConfigName] = replacement{content: bytes.NewReader(a.ConfigText), readers: readers}
	}
	if err := old.matchWithOld(files, readers); err != nil {
		return err
	}
	return run(work.stages(files))
}
