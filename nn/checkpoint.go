package nn

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/checkpoint/untrusted"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/tensor"
)

// A Checkpoint is the tensors in a safetensors file, or in a folder of them. It keeps no
// file open, and reads only the tensors that are asked for, so shards with none of those
// may be missing. Any number of goroutines may use one at once.
//
// Its tensors are all those of the moment when it was opened. Once a file has been saved again, reading
// from it is an error.
type Checkpoint struct {
	tensors *checkpoint.Tensors
}

// Open lists the tensors of a safetensors file, or of a folder as transformers saves it:
// with model.safetensors, or with model.safetensors.index.json and its shards.
func Open(path string) (*Checkpoint, error) {
	tensors, err := checkpoint.Open(path)
	if err != nil {
		return nil, operand.InPackage("nn", err)
	}
	return &Checkpoint{tensors}, nil
}

func (c *Checkpoint) isOpen() bool { return c != nil && c.tensors != nil }

func (c *Checkpoint) entry(name string) (safetensors.Entry, error) {
	if !c.isOpen() {
		return safetensors.Entry{}, errors.New("the Checkpoint is nil or zero, want one from Open")
	}
	entry, err := c.tensors.Entry(name)
	return entry, untrusted.Printable(err)
}

// Names returns the names of the tensors, sorted.
func (c *Checkpoint) Names() []string {
	if !c.isOpen() {
		return nil
	}
	return slices.Clone(c.tensors.Names())
}

// Type returns how a tensor is stored, as safetensors spells it: "BF16", "F16", "F32" and so on.
func (c *Checkpoint) Type(name string) (dtype string, err error) {
	entry, err := c.entry(name)
	return string(entry.Type), operand.InPackage("nn", err)
}

// Read returns a floating-point tensor, converted to E if it is stored as another type.
func Read[E tensor.Float](c *Checkpoint, name string) (t *tensor.Tensor[E], err error) {
	entry, err := c.entry(name)
	if err != nil {
		return nil, operand.InPackage("nn", err)
	}
	t, err = safetensors.Load[E](entry)
	if err != nil {
		return nil, operand.InPackage("nn", untrusted.Printable(c.tensors.Errorf(name, "%w", err)))
	}
	return t, nil
}

// Write saves tensors as a safetensors file, which [Open] and Python's safetensors can read.
// Each must be a *[tensor.Tensor], and is stored in its own element type. It may be any view.
// The metadata may be nil; transformers expects {"format": "pt"} in a model's weights.
//
// Write replaces the file in one step, so an error or a crash leaves an old file whole. A
// symbolic link is replaced, not followed. A new file can be read only by its owner.
func Write(path string, tensors map[string]any, metadata map[string]string) error {
	file := safetensors.File{Tensors: map[string]safetensors.Entry{}, Metadata: metadata}
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		if name == safetensors.MetadataKey || !utf8.ValidString(name) {
			return operand.InPackage("nn", fmt.Errorf("safetensors does not allow a tensor to be named %q", name))
		}
		entry, err := entryOf(tensors[name])
		if err != nil {
			return operand.InPackage("nn", fmt.Errorf("tensor %q %w", name, err))
		}
		file.Tensors[name] = entry
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return operand.InPackage("nn", fmt.Errorf("metadata %q is not valid UTF-8", key))
		}
	}
	return operand.InPackage("nn", file.Write(path))
}

func entryOf(value any) (safetensors.Entry, error) {
	switch t := value.(type) {
	case *tensor.Tensor[float64]:
		return entryOfTensor(t)
	case *tensor.Tensor[float32]:
		return entryOfTensor(t)
	case *tensor.Tensor[tensor.BFloat16]:
		return entryOfTensor(t)
	case *tensor.Tensor[tensor.Float16]:
		return entryOfTensor(t)
	}
	return safetensors.Entry{}, fmt.Errorf("is a %T, want a *tensor.Tensor", value)
}

func entryOfTensor[E tensor.Float](t *tensor.Tensor[E]) (safetensors.Entry, error) {
	if t == nil || t.Rank() == 0 && len(t.Raw()) == 0 {
		return safetensors.Entry{}, errors.New("is nil or a zero value")
	}
	return safetensors.FromTensor(t), nil
}
