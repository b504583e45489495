package nn

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// A Checkpoint is the tensors in a safetensors file, or in a folder of them. It keeps no
// file open, and reads only the tensors that are asked for, so shards with none of those
// may be missing.
type Checkpoint struct {
	path  string
	files map[string]string // by the names of their tensors
}

// Open lists the tensors of a safetensors file, or of a folder as transformers saves it:
// with model.safetensors, or with model.safetensors.index.json and its shards.
func Open(path string) (*Checkpoint, error) {
	c := &Checkpoint{path, map[string]string{}}
	info, err := os.Stat(path)
	switch single := filepath.Join(path, "model.safetensors"); {
	case err != nil:
	case !info.IsDir():
		err = c.addFile(path)
	case exists(single):
		err = c.addFile(single)
	case exists(single + ".index.json"):
		err = c.addIndex(single + ".index.json")
	default:
		err = fmt.Errorf("%s has neither model.safetensors nor model.safetensors.index.json: %w", path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, named(err)
	}
	return c, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *Checkpoint) addFile(path string) error {
	return withFile(path, func(file *safetensors.File) error {
		for name := range file.Tensors {
			c.files[name] = path
		}
		return nil
	})
}

func (c *Checkpoint) addIndex(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(data, &index); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for name, shard := range index.Shards {
		if !filepath.IsLocal(shard) {
			return fmt.Errorf("%s puts %s in %q, want a file in its own folder", path, name, shard)
		}
		c.files[name] = filepath.Join(c.path, shard)
	}
	return nil
}

// withFile calls use while a file is open.
func withFile(path string, use func(*safetensors.File) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	file, err := safetensors.Read(f, info.Size())
	if err == nil {
		err = use(file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// withEntry calls use while the file that has a tensor is open.
func (c *Checkpoint) withEntry(name string, use func(safetensors.Entry) error) error {
	path, ok := c.files[name]
	if !ok {
		return named(fmt.Errorf("%s has no tensor %s", c.path, name))
	}
	return named(withFile(path, func(file *safetensors.File) error {
		entry, ok := file.Tensors[name]
		if !ok {
			return fmt.Errorf("the index puts %s here, but the file has no such tensor", name)
		}
		if err := use(entry); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}))
}

// Names returns the names of the tensors, sorted.
func (c *Checkpoint) Names() []string { return slices.Sorted(maps.Keys(c.files)) }

// Type returns how a tensor is stored, as safetensors spells it: "BF16", "F16", "F32" and so on.
func (c *Checkpoint) Type(name string) (dtype string, err error) {
	err = c.withEntry(name, func(e safetensors.Entry) error {
		dtype = string(e.Type)
		return nil
	})
	return dtype, err
}

// Read returns a floating-point tensor, converted to E if it is stored as another type.
func Read[E tensor.Float](c *Checkpoint, name string) (t *tensor.Tensor[E], err error) {
	err = c.withEntry(name, func(e safetensors.Entry) (err error) {
		t, err = safetensors.Load[E](e)
		return err
	})
	return t, err
}
