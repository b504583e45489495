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

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

const (
	lengthSize = 8           // the bytes that hold the header's length
	maxHeader  = 100_000_000 // the format's own limit
	maxValues  = 1_000_000   // in the header's JSON, where a matrix takes 7
)

// MetadataKey is the one name in a header that is not a tensor's.
const MetadataKey = "__metadata__"

// A Header describes the tensors of a file.
type Header struct {
	Metadata map[string]string
	Stored   []byte // the header as the file has it, with its length

	records  map[string]Record
	names    []string // in the order of their data
	dataSize int64    // the bytes of the tensors, which follow the header
}

// Record returns what the header says of a tensor, which is the zero value if there is none of that name.
func (h *Header) Record(name string) Record { return h.records[name] }

// ReadHeader reads and checks the header at the start of r. It reads none of the data.
func ReadHeader(r io.Reader) (*Header, error) {
	stored, err := readStored(r)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	err = untrusted.DecodeJSON(stored[lengthSize:], maxValues, &fields)
	if errors.Is(err, untrusted.ErrLimit) {
		return nil, fmt.Errorf("in the file's header, %w", err)
	}
	if err != nil {
		return nil, corrupt("its header is not JSON: %v", err)
	}

	h := &Header{Stored: stored, records: make(map[string]Record, len(fields))}
	if metadata, ok := fields[MetadataKey]; ok && json.Unmarshal(metadata, &h.Metadata) != nil {
		return nil, corrupt("its metadata is not a map of strings")
	}
	delete(fields, MetadataKey)
	for name, field := range fields {
		h.records[name], err = parseRecord(field)
		if err != nil {
			return nil, corrupt("tensor %.200q %v", name, err)
		}
	}
	if err := h.order(); err != nil {
		return nil, err
	}
	return h, nil
}

// order puts the tensors in the order of their data, which they must cover with no gap and no overlap.
func (h *Header) order() error {
	h.names = slices.SortedFunc(maps.Keys(h.records), func(a, b string) int {
		return cmp.Or(slices.Compare(h.records[a].Offsets, h.records[b].Offsets), cmp.Compare(a, b))
	})
	for _, name := range h.names {
		offsets := h.records[name].Offsets
		if offsets[0] != h.dataSize {
			return corrupt("tensor %.200q starts at byte %d of the data, want %d", name, offsets[0], h.dataSize)
		}
		h.dataSize = offsets[1]
	}
	return nil
}

// readStored returns the header with its length. Its memory grows with the bytes that r
// really has, whatever length they claim.
func readStored(r io.Reader) ([]byte, error) {
	var start bytes.Buffer
	if _, err := start.ReadFrom(io.LimitReader(r, lengthSize)); err != nil {
		return nil, err
	}
	if start.Len() < lengthSize {
		return nil, corrupt("it has only %d bytes", start.Len())
	}
	length := binary.LittleEndian.Uint64(start.Bytes())

	// A few more bytes tell a header from the start of another kind of file.
	const sample = 24
	if _, err := start.ReadFrom(io.LimitReader(r, int64(min(length, sample)))); err != nil {
		return nil, err
	}
	opensObject := bytes.HasPrefix(bytes.TrimSpace(start.Bytes()[lengthSize:]), []byte("{"))
	if length > math.MaxUint32 || !opensObject {
		return nil, notSafetensors(start.Bytes())
	}
	if length > maxHeader {
		return nil, fmt.Errorf("the file's header has %d bytes, past the 100 MB that safetensors allows", length)
	}

	stored, err := io.ReadAll(io.LimitReader(io.MultiReader(&start, r), lengthSize+int64(length)))
	if err != nil {
		return nil, err
	}
	if there := len(stored) - lengthSize; there < int(length) {
		return nil, corrupt("its header has %d bytes, and only %d are there", length, there)
	}
	return stored, nil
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

func corrupt(format string, args ...any) error {
	return fmt.Errorf("the file is truncated or is not a safetensors file: "+format, args...)
}
