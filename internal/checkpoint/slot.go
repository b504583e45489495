package checkpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// A SlotLabel says what a saved slot belongs to. Only a reader with the same label accepts it.
type SlotLabel struct {
	Noun    string // what errors call the content, if it is no slot
	Format  string // such as "linattn.layer"
	Version string // of the format
	Weights string // from [Weights.Identity]
}

// The checksum is of the whole file, with these digits in the checksum's own place.
const (
	checksumKey   = "crc32c"
	blankChecksum = "00000000"
)

// WriteSlot writes the tensors of a slot as a safetensors file, with the label and a checksum
// in its metadata.
func WriteSlot(w io.Writer, label SlotLabel, tensors map[string]safetensors.Entry) error {
	file := safetensors.File{Tensors: tensors, Metadata: map[string]string{
		"format":    label.Format,
		"version":   label.Version,
		"weights":   label.Weights,
		checksumKey: blankChecksum,
	}}
	checksum := crc32.New(castagnoli)
	if _, err := io.Copy(checksum, file.Reader()); err != nil {
		return err
	}
	file.Metadata[checksumKey] = fmt.Sprintf("%08x", checksum.Sum32())
	_, err := io.Copy(w, file.Reader())
	return err
}

// ReadSlot returns the tensors that [WriteSlot] wrote, once it has checked all their bytes.
// It reads nothing after them, so several slots can follow one another in a stream.
func ReadSlot(r io.Reader, label SlotLabel) (map[string]safetensors.Entry, error) {
	var headerBytes bytes.Buffer
	header, err := safetensors.ReadHeader(io.TeeReader(r, &headerBytes))
	if err != nil {
		return nil, err
	}
	saved, noun := header.Metadata, cmp.Or(label.Noun, "slot")
	if saved["format"] != label.Format {
		return nil, fmt.Errorf("the file is not a saved %s of this kind: its format is %.40q, want %q",
			noun, saved["format"], label.Format)
	}
	if saved["version"] != label.Version {
		return nil, fmt.Errorf("the saved %s has version %.40q, and this release reads version %q",
			noun, saved["version"], label.Version)
	}

	data, err := io.ReadAll(io.LimitReader(r, header.DataSize))
	if err != nil {
		return nil, err
	}
	file, err := header.File(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return nil, err
	}

	field := func(digits string) []byte { return fmt.Appendf(nil, "%q:%q", checksumKey, digits) }
	blanked := bytes.Replace(headerBytes.Bytes(), field(saved[checksumKey]), field(blankChecksum), 1)
	checksum := crc32.Update(crc32.Checksum(blanked, castagnoli), castagnoli, data)
	if fmt.Sprintf("%08x", checksum) != saved[checksumKey] {
		return nil, fmt.Errorf("the saved %s is damaged: its checksum does not match", noun)
	}
	if saved["weights"] != label.Weights {
		return nil, fmt.Errorf("the %s was saved from other weights or settings: their identity is %.12q, want %.12q",
			noun, saved["weights"], label.Weights)
	}
	return file.Tensors, nil
}
