package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"
)

// Reader returns the bytes of the file, for [io.Copy] and the like. It reads each
// entry as it comes to it, so copying a file holds none of it in memory.
func (f *File) Reader() io.Reader {
	// With the widest elements first, every tensor is aligned.
	names := slices.SortedFunc(maps.Keys(f.Tensors), func(a, b string) int {
		return cmp.Or(sizes[f.Tensors[b].Type]-sizes[f.Tensors[a].Type], cmp.Compare(a, b))
	})
	fields := map[string]any{}
	if len(f.Metadata) > 0 {
		fields[metadataKey] = f.Metadata
	}
	var (
		contents []io.Reader
		end      int64
	)
	for _, name := range names {
		e := f.Tensors[name]
		fields[name] = record{e.Type, append([]int{}, e.Shape...), []int64{end, end + e.data.Size()}}
		contents, end = append(contents, &e.data), end+e.data.Size()
	}
	header, _ := json.Marshal(fields) // strings and integers cannot fail
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&(prefixSize-1))...)
	header = append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	return io.MultiReader(bytes.NewReader(header), io.MultiReader(contents...))
}
