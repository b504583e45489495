// Package safetensors reads and writes safetensors files: the length of a header,
// the header as JSON, and then the tensors' bytes. Reading a file costs only its
// header, so one tensor can be taken from a file of any size.
package safetensors

import (
	"errors"
	"io"
)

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
	headerSize := int64(len(header.Stored))
	dataSize := size - headerSize
	if extra := dataSize - header.dataSize; extra > 0 {
		return nil, corrupt("%d bytes follow its last tensor", extra)
	}
	file := &File{Tensors: make(map[string]Entry, len(header.names)), Metadata: header.Metadata}
	for _, name := range header.names {
		record := header.records[name]
		start, end := record.Offsets[0], record.Offsets[1]
		if end > dataSize {
			return nil, cutShort(name, end, dataSize)
		}
		data := io.NewSectionReader(r, headerSize+start, end-start)
		file.Tensors[name] = Entry{Type: record.Type, Shape: record.Shape, data: *data}
	}
	return file, nil
}

// Stream reads the data that follows the header, and nothing after it. It passes each tensor's bytes to
// use as they come, and skips those that use leaves unread.
func (h *Header) Stream(r io.Reader, use func(name string, data io.Reader) error) error {
	for _, name := range h.names {
		start, end := h.records[name].Offsets[0], h.records[name].Offsets[1]
		data := &io.LimitedReader{R: r, N: end - start}
		err := use(name, data)
		if err == nil {
			_, err = io.CopyN(io.Discard, data, data.N)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return cutShort(name, end, end-data.N)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func cutShort(name string, end, there int64) error {
	return corrupt("tensor %.200q ends at byte %d of the data, and only %d are there", name, end, there)
}
