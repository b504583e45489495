// Package safetensors reads and writes safetensors files: the length of a header,
// the header as JSON, and then the tensors' bytes. Reading a file costs only its
// header, so one tensor can be taken from a file of any size.
package safetensors

import "io"

// A File is a set of named tensors.
type File struct {
	Tensors  map[string]Entry
	Metadata map[string]string
}

// Read reads and checks the header of a file of size bytes. The entries read their
// elements from r, which must stay open while they are in use.
func Read(r io.ReaderAt, size int64) (*File, error) {
	header, err := ReadHeader(io.NewSectionReader(r, 0, size))
	if err != nil {
		return nil, err
	}
	return header.File(io.NewSectionReader(r, header.size, size-header.size))
}

// File returns the file that the header describes, given the data that follows the header.
func (h *Header) File(data *io.SectionReader) (*File, error) {
	if extra := data.Size() - h.DataSize; extra > 0 {
		return nil, corrupt("%d bytes follow its last tensor", extra)
	}
	file := &File{Tensors: make(map[string]Entry, len(h.records)), Metadata: h.Metadata}
	for _, r := range h.records {
		start, end := r.Offsets[0], r.Offsets[1]
		if end > data.Size() {
			return nil, corrupt("tensor %q ends at byte %d of the data, and only %d are there", r.name, end, data.Size())
		}
		file.Tensors[r.name] = Entry{Type: r.Type, Shape: r.Shape, data: *io.NewSectionReader(data, start, end-start)}
	}
	return file, nil
}
