package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	lengthSize = 8           // the bytes that hold the header's length
	maxHeader  = 100_000_000 // the format's own limit
)

// MetadataKey is the one name in a header that is not a tensor's.
const MetadataKey = "__metadata__"

// A Header describes the tensors of a file.
type Header struct {
	Metadata map[string]string
	DataSize int64 // the bytes of the tensors, which follow the header

	size    int64    // the bytes of the header and of its length
	records []record // in the order of their data
}

// A record is a tensor's part of the header.
type record struct {
	name    string
	Type    Type    `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// ReadHeader reads and checks the header at the start of r. It reads none of the data.
func ReadHeader(r io.Reader) (*Header, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return nil, corrupt("its header is not JSON: %v", err)
	}

	h := &Header{size: lengthSize + int64(len(text)), records: make([]record, 0, len(fields))}
	if metadata, ok := fields[MetadataKey]; ok && json.Unmarshal(metadata, &h.Metadata) != nil {
		return nil, corrupt("its metadata is not a map of strings")
	}
	delete(fields, MetadataKey)
	for name, field := range fields {
		h.records = append(h.records, record{name: name})
		if err := h.records[len(h.records)-1].parse(field); err != nil {
			return nil, corrupt("tensor %q %v", name, err)
		}
	}

	// The tensors must cover the data with no gap and no overlap.
	slices.SortFunc(h.records, func(a, b record) int {
		if order := slices.Compare(a.Offsets, b.Offsets); order != 0 {
			return order
		}
		return cmp.Compare(a.name, b.name)
	})
	for _, r := range h.records {
		if start := r.Offsets[0]; start != h.DataSize {
			return nil, corrupt("tensor %q starts at byte %d of the data, want %d", r.name, start, h.DataSize)
		}
		h.DataSize = r.Offsets[1]
	}
	return h, nil
}

// readText returns the JSON of the header. Its memory grows with the bytes that r
// really has, whatever length they claim.
func readText(r io.Reader) ([]byte, error) {
	var read bytes.Buffer
	if _, err := read.ReadFrom(io.LimitReader(r, lengthSize)); err != nil {
		return nil, err
	}
	if read.Len() < lengthSize {
		return nil, corrupt("it has only %d bytes", read.Len())
	}
	length := binary.LittleEndian.Uint64(read.Bytes())

	// A few more bytes tell a header from the start of another kind of file.
	const sample = 24
	if _, err := read.ReadFrom(io.LimitReader(r, int64(min(length, sample)))); err != nil {
		return nil, err
	}
	opensObject := bytes.HasPrefix(bytes.TrimSpace(read.Bytes()[lengthSize:]), []byte("{"))
	if length > math.MaxUint32 || !opensObject {
		return nil, notSafetensors(read.Bytes())
	}
	if length > maxHeader {
		return nil, fmt.Errorf("the file's header has %d bytes, past the 100 MB that safetensors allows", length)
	}

	read.Next(lengthSize)
	if _, err := read.ReadFrom(io.LimitReader(r, int64(length)-int64(read.Len()))); err != nil {
		return nil, err
	}
	if read.Len() < int(length) {
		return nil, corrupt("its header has %d bytes, and only %d are there", length, read.Len())
	}
	return read.Bytes(), nil
}

// LFSMagic starts the short text that Git LFS leaves in place of a file that it has not fetched.
const LFSMagic = "version https://git-lfs"

// lookalikes are the files that people mistake for safetensors, by their first bytes.
var lookalikes = []struct{ magic, what string }{
	{"PK\x03\x04", "a zip archive, as from torch.save or numpy.savez; " + resave},
	{"\x80\x02", "a pickle, as from torch.save; " + resave},
	{"\x93NUMPY", "a NumPy array; " + resave},
	{LFSMagic, `a Git LFS pointer; fetch the file itself with "git lfs pull"`},
}

const resave = "save the tensors with safetensors' save_file"

// notSafetensors returns the error for a file that does not start with a header.
func notSafetensors(start []byte) error {
	for _, l := range lookalikes {
		if bytes.HasPrefix(start, []byte(l.magic)) {
			return errors.New("the file is not safetensors but " + l.what)
		}
	}
	return corrupt("it does not start with a header")
}

// parse fills in the record from its JSON, and checks that its shape fits its bytes.
func (r *record) parse(text json.RawMessage) error {
	complete := json.Unmarshal(text, r) == nil && r.Type != "" && len(r.Offsets) == 2
	if !complete || r.Offsets[0] < 0 || r.Offsets[1] < r.Offsets[0] {
		return errors.New("needs a dtype, a shape and two rising data_offsets")
	}

	// Floating point cannot overflow here, and is exact for any size that a file can have.
	// The extent leaves out empty axes, so that an empty tensor cannot claim any other sizes.
	elements, extent := 1.0, 1.0
	for _, n := range r.Shape {
		elements *= float64(n)
		extent *= float64(max(n, 1))
		if n < 0 || extent > 1<<53 {
			return fmt.Errorf("has the impossible shape %v", r.Shape)
		}
	}
	stored := r.Offsets[1] - r.Offsets[0]
	if size, known := sizes[r.Type]; known && elements*float64(size) != float64(stored) {
		return fmt.Errorf("has %d bytes, which do not make %s %v", stored, r.Type, r.Shape)
	}
	return nil
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("the file is truncated or is not a safetensors file: "+format, args...)
}
