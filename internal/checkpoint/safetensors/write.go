package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/natefinch/atomic"
)

// Reader returns the bytes of the file, for [io.Copy] and the like. It reads each
// entry as it comes to it, so copying a file holds none of it in memory.
func (f *File) Reader() io.Reader {
	// With the widest elements first, every tensor is aligned.
	names := slices.SortedFunc(maps.Keys(f.Tensors), func(a, b string) int {
		return cmp.Or(f.Tensors[b].Type.Size()-f.Tensors[a].Type.Size(), cmp.Compare(a, b))
	})
	fields := map[string]any{}
	if len(f.Metadata) > 0 {
		fields[MetadataKey] = f.Metadata
	}
	var (
		contents []io.Reader
		start    int64
	)
	for _, name := range names {
		entry := f.Tensors[name]
		end := start + entry.data.Size()
		shape := append([]int{}, entry.Shape...) // JSON would spell a scalar's nil shape as null
		fields[name] = Record{Type: entry.Type, Shape: shape, Offsets: []int64{start, end}}
		contents = append(contents, &entry.data)
		start = end
	}
	return io.MultiReader(bytes.NewReader(encodeHeader(fields)), io.MultiReader(contents...))
}

// encodeHeader returns the header after its length, padded so that the data is aligned.
func encodeHeader(fields map[string]any) []byte {
	text, _ := json.Marshal(fields) // strings and integers cannot fail
	for len(text)%lengthSize != 0 {
		text = append(text, ' ')
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
}

// Write replaces the file at path in one step, or leaves it as it was.
func (f *File) Write(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return atomic.WriteFile(path, f.Reader())
}
