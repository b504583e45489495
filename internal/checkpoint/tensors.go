package checkpoint

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// Tensors are those of a safetensors file, or of a folder of them. A shard's header is read when one
// of its tensors is first asked for, so other shards may be missing. Any number of goroutines may use
// them at once.
type Tensors struct {
	path    string
	names   []string          // sorted
	shardOf map[string]*shard // by the name of a tensor

	// mayBeQuantised says that they are those of a GGUF file, which has checked the sizes of its own types.
	mayBeQuantised bool
}

func newTensors(path string, shardOf map[string]*shard) *Tensors {
	return &Tensors{path: path, names: slices.Sorted(maps.Keys(shardOf)), shardOf: shardOf}
}

// tensorsOfFile lists the tensors of one file. Errors call them by the path.
func tensorsOfFile(path string, f *file) (*Tensors, error) {
	only := newShard(f, new(atomic.Int64))
	tensors, err := only.tensors()
	if err != nil {
		return nil, err
	}
	shardOf := make(map[string]*shard, len(tensors))
	for name := range tensors {
		shardOf[name] = only
	}
	return newTensors(path, shardOf), nil
}

// Names returns the names of the tensors, sorted. The caller must not change them.
func (t *Tensors) Names() []string { return t.names }

// Has reports whether there is a tensor of this name.
func (t *Tensors) Has(name string) bool { return t.shardOf[name] != nil }

// Entry returns a tensor, whose elements are read when they are asked for.
func (t *Tensors) Entry(name string) (safetensors.Entry, error) {
	shard := t.shardOf[name]
	if shard == nil {
		return safetensors.Entry{}, fmt.Errorf("%s has no tensor %s", t.path, name)
	}
	tensors, err := shard.tensors()
	if err != nil {
		return safetensors.Entry{}, err
	}
	entry, ok := tensors[name]
	if !ok {
		return entry, fmt.Errorf("%s: the index puts %s here, but the file has no such tensor", shard.path, name)
	}
	return entry, nil
}

// Errorf returns an error about a tensor that exists, which names the tensor and its file.
func (t *Tensors) Errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %s %w", t.shardOf[name].path, name, fmt.Errorf(format, args...))
}

// Equal reports whether two tensors have the same type, shape and bytes. It is false if either
// cannot be read.
func (t *Tensors) Equal(a, b string) bool {
	first, firstErr := t.Entry(a)
	second, secondErr := t.Entry(b)
	if firstErr != nil || secondErr != nil || first.Type != second.Type || !slices.Equal(first.Shape, second.Shape) {
		return false
	}
	x, y := make([]byte, bandBytes), make([]byte, bandBytes)
	for done, size := int64(0), first.Bytes().Size(); done < size; done += bandBytes {
		want := int(min(size-done, bandBytes))
		readX, _ := first.Bytes().ReadAt(x[:want], done)
		readY, _ := second.Bytes().ReadAt(y[:want], done)
		if readX < want || readY < want || !bytes.Equal(x[:want], y[:want]) {
			return false
		}
	}
	return true
}
