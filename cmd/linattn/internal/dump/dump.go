// Package dump reads and writes the arguments and results of a call as a
// safetensors file, under the names that docs/checking.md lists.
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
	loaded  map[string]Values // by the file's names, and with its axes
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
	return &File{source, content, map[string]Values{}}, nil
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

// values loads a tensor once, however many ways the file is read.
func (f *File) values(spelling string) (Values, error) {
	if v, ok := f.loaded[spelling]; ok {
		return v, nil
	}
	e := f.content.Tensors[spelling]
	if slices.Contains(e.Shape, 0) {
		return nil, fmt.Errorf("has shape %v, want at least one element", e.Shape)
	}
	v, err := load(e)
	if err == nil {
		f.loaded[spelling] = v
	}
	return v, err
}
