package checkpoint

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// The names that transformers gives to one file of weights, and to the index of several.
const (
	singleName = "model.safetensors"
	indexName  = singleName + ".index.json"
)

// Files is the tensors of a safetensors file, or of a folder of them. It keeps no file open,
// and reads a shard's header when one of its tensors is first asked for, so other shards
// may be missing. Any number of goroutines may use it at once.
type Files struct {
	path    string
	names   []string          // sorted
	shardOf map[string]*shard // by the name of a tensor
}

// Open lists the tensors of a safetensors file, or of a folder as transformers saves it.
func Open(path string) (*Files, error) {
	shardOf, err := listTensors(path)
	if err != nil {
		return nil, err
	}
	return &Files{path: path, names: slices.Sorted(maps.Keys(shardOf)), shardOf: shardOf}, nil
}

func listTensors(path string) (map[string]*shard, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return listFile(path)
	}
	single := filepath.Join(path, singleName)
	_, err := os.Stat(single)
	switch {
	case err == nil:
		return listFile(single)
	case exists(filepath.Join(path, indexName)):
		return listIndex(path)
	case exists(single):
		return listFile(single) // which explains why it cannot be opened
	}
	return nil, noWeights(path)
}

// exists is true of a dangling link too, so that opening the link can say what is wrong.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// otherWeights are the files that a folder may have in place of its weights. The likeliest come
// first, since a trainer also leaves files such as optimizer.pt and training_args.bin.
var otherWeights = []struct{ pattern, advice string }{
	{"model-*.safetensors", "is a shard, which needs that index"},
	{"adapter_model.*", "is only an adapter; merge it into its base model"},
	{"pytorch_model*.bin", notSafetensors},
	{"*.safetensors", "has another name"},
	{"*.gguf", notSafetensors},
	{"*.pth", notSafetensors},
	{"*.pt", notSafetensors},
	{"*.bin", notSafetensors},
}

const notSafetensors = "is not safetensors; load the model in transformers and call save_pretrained"

// noWeights returns the error for a folder without weights, with what it has in their place.
func noWeights(dir string) error {
	missing := fmt.Sprintf("%s has neither %s nor %s", dir, singleName, indexName)
	for _, other := range otherWeights {
		names, _ := fs.Glob(os.DirFS(dir), other.pattern) // the patterns are well formed
		if len(names) > 0 {
			return fmt.Errorf("%s, and %s %s: %w", missing, names[0], other.advice, fs.ErrNotExist)
		}
	}
	return fmt.Errorf("%s: %w", missing, fs.ErrNotExist)
}

func listFile(path string) (map[string]*shard, error) {
	only := &shard{path: path}
	tensors, err := only.tensors()
	if err != nil {
		return nil, err
	}
	shardOf := make(map[string]*shard, len(tensors))
	for name := range tensors {
		shardOf[name] = only
	}
	return shardOf, nil
}

func listIndex(dir string) (map[string]*shard, error) {
	path := filepath.Join(dir, indexName)
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := ReadJSON(path, &index); err != nil {
		return nil, err
	}
	if index.Files == nil {
		return nil, fmt.Errorf("%s has no weight_map", path)
	}
	shards := map[string]*shard{} // by the name of the file
	shardOf := make(map[string]*shard, len(index.Files))
	for name, file := range index.Files {
		if shards[file] == nil {
			if !filepath.IsLocal(file) {
				return nil, fmt.Errorf("%s puts %s in %q, want a file in its own folder", path, name, file)
			}
			shards[file] = &shard{path: filepath.Join(dir, file)}
		}
		shardOf[name] = shards[file]
	}
	return shardOf, nil
}

// Names returns the names of the tensors, sorted. The caller must not change them.
func (f *Files) Names() []string { return f.names }

// Has reports whether there is a tensor of this name.
func (f *Files) Has(name string) bool { return f.shardOf[name] != nil }

// Entry returns a tensor, whose elements are read when they are asked for.
func (f *Files) Entry(name string) (safetensors.Entry, error) {
	shard := f.shardOf[name]
	if shard == nil {
		return safetensors.Entry{}, fmt.Errorf("%s has no tensor %s", f.path, name)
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
func (f *Files) Errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s: %s %w", f.shardOf[name].path, name, fmt.Errorf(format, args...))
}

// Equal reports whether two tensors have the same type, shape and bytes. It is false if either
// cannot be read.
func (f *Files) Equal(a, b string) bool {
	first, firstErr := f.Entry(a)
	second, secondErr := f.Entry(b)
	if firstErr != nil || secondErr != nil || first.Type != second.Type || !slices.Equal(first.Shape, second.Shape) {
		return false
	}
	x, y := make([]byte, blockBytes), make([]byte, blockBytes)
	for done, size := int64(0), first.Bytes().Size(); done < size; done += blockBytes {
		want := int(min(size-done, blockBytes))
		readX, _ := first.Bytes().ReadAt(x[:want], done)
		readY, _ := second.Bytes().ReadAt(y[:want], done)
		if readX < want || readY < want || !bytes.Equal(x[:want], y[:want]) {
			return false
		}
	}
	return true
}
