// Package dump reads and writes the arguments and results of a call as a safetensors file, under
// the names that docs/checking.md lists.
//
// A [File] is what is on disk. A [Problem] is one reading of it, as a call of some rule with its
// axes in some order. The checker tries several readings of a file that looks wrong.
package dump

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// A File is an open dump.
type File struct {
	source  *os.File
	content *safetensors.File
	loaded  map[string]Values // by the file's names, with the axes in the file's order
}

// Open reads the header of a file. [File.Problem] reads the tensors that it needs.
func Open(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := readHeader(source)
	if err != nil {
		source.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &File{source: source, content: content, loaded: map[string]Values{}}, nil
}

func readHeader(source *os.File) (*safetensors.File, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return safetensors.Read(source, info.Size())
	}
	data, err := io.ReadAll(source) // a pipe cannot seek
	if err != nil {
		return nil, err
	}
	return safetensors.Read(bytes.NewReader(data), int64(len(data)))
}

// Close closes the file. Problems that were read from it stay usable.
func (f *File) Close() { f.source.Close() }

// values returns a tensor's elements. It loads them only once, however often the file is read.
func (f *File) values(name string) (Values, error) {
	if v, ok := f.loaded[name]; ok {
		return v, nil
	}
	entry := f.content.Tensors[name]
	if slices.Contains(entry.Shape, 0) {
		return nil, fmt.Errorf("has shape %v, want at least one element", entry.Shape)
	}
	v, err := load(entry)
	if err != nil {
		return nil, err
	}
	f.loaded[name] = v
	return v, nil
}
