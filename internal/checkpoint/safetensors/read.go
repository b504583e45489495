// Package safetensors reads and writes safetensors files: the length of a header,
// the header as JSON, and then the tensors' bytes. Reading a file costs only its
// header, so one tensor can be taken from a file of any size.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
)

const (
	prefixSize  = 8           // of the header's length
	maxHeader   = 100_000_000 // the format's own limit
	metadataKey = "__metadata__"
)

// A File is a set of named tensors.
type File struct {
	Tensors  map[string]Entry
	Metadata map[string]string
}

// A record is a tensor's part of the header.
type record struct {
	Type    Type    `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// Read reads and checks the header of a file of size bytes. The entries read their
// elements from r, which must stay open while they are in use.
func Read(r io.ReaderAt, size int64) (*File, error) {
	header, err := readHeader(r, size)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(header, &fields); err != nil {
		return nil, corrupt("its header is not JSON: %v", err)
	}
	f := &File{Tensors: map[string]Entry{}}
	if metadata, ok := fields[metadataKey]; ok && json.Unmarshal(metadata, &f.Metadata) != nil {
		return nil, corrupt("its metadata is not a map of strings")
	}
	delete(fields, metadataKey)

	records, names := map[string]record{}, slices.Sorted(maps.Keys(fields))
	for _, name := range names {
		if records[name], err = parseRecord(fields[name]); err != nil {
			return nil, corrupt("tensor %q %v", name, err)
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return slices.Compare(records[a].Offsets, records[b].Offsets) })
	start, end := prefixSize+int64(len(header)), int64(0)
	for _, name := range names {
		t := records[name]
		if t.Offsets[0] != end {
			return nil, corrupt("tensor %q starts at byte %d of the data, want %d", name, t.Offsets[0], end)
		}
		if t.Offsets[1] > size-start {
			return nil, corrupt("tensor %q ends at byte %d of the data, and only %d are there", name, t.Offsets[1], size-start)
		}
		f.Tensors[name] = Entry{t.Type, t.Shape, *io.NewSectionReader(r, start+end, t.Offsets[1]-end)}
		end = t.Offsets[1]
	}
	if rest := size - start - end; rest > 0 {
		return nil, corrupt("%d bytes follow its last tensor", rest)
	}
	return f, nil
}

// lookalikes are the files that people mistake for safetensors, by their first bytes.
var lookalikes = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive, as from torch.save or numpy.savez; save the tensors with safetensors' save_file"},
	{"\x80\x02", "a pickle, as from torch.save; save the tensors with safetensors' save_file"},
	{"\x93NUMPY", "a NumPy array; save the tensors with safetensors' save_file"},
	{"version https://git-lfs", `a Git LFS pointer; fetch the file itself with "git lfs pull"`},
}

func readHeader(r io.ReaderAt, size int64) ([]byte, error) {
	first, err := io.ReadAll(io.NewSectionReader(r, 0, min(size, 32)))
	if err != nil {
		return nil, err
	}
	if len(first) <= prefixSize {
		return nil, corrupt("it has only %d bytes", len(first))
	}
	// A header's length can spell a short magic number, so those come second.
	length := binary.LittleEndian.Uint64(first)
	if length > math.MaxUint32 || !bytes.HasPrefix(bytes.TrimSpace(first[prefixSize:]), []byte("{")) {
		for _, l := range lookalikes {
			if bytes.HasPrefix(first, []byte(l.magic)) {
				return nil, errors.New("the file is not safetensors but " + l.what)
			}
		}
		return nil, corrupt("it does not start with a header")
	}
	if length > maxHeader {
		return nil, fmt.Errorf("the file's header has %d bytes, past the 100 MB that safetensors allows", length)
	}
	if int64(length) > size-prefixSize {
		return nil, corrupt("its header has %d bytes, and only %d are there", length, size-prefixSize)
	}
	header := make([]byte, length)
	_, err = io.ReadFull(io.NewSectionReader(r, prefixSize, int64(length)), header)
	return header, err
}

func parseRecord(text json.RawMessage) (t record, err error) {
	if json.Unmarshal(text, &t) != nil || t.Type == "" || len(t.Offsets) != 2 || t.Offsets[0] < 0 || t.Offsets[1] < t.Offsets[0] {
		return t, errors.New("needs a dtype, a shape and two rising data_offsets")
	}
	// Floating point cannot overflow here, and is exact for any size that a file can have.
	elements, extent := 1.0, 1.0
	for _, n := range t.Shape {
		if elements, extent = elements*float64(n), extent*float64(cmp.Or(n, 1)); n < 0 || extent > 1<<53 {
			return t, fmt.Errorf("has the impossible shape %v", t.Shape)
		}
	}
	if size, known := sizes[t.Type]; known && elements*float64(size) != float64(t.Offsets[1]-t.Offsets[0]) {
		return t, fmt.Errorf("has %d bytes, which do not make %s %v", t.Offsets[1]-t.Offsets[0], t.Type, t.Shape)
	}
	return t, nil
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("the file is truncated or is not a safetensors file: "+format, args...)
}
