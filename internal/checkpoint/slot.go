package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash"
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
	if w == nil {
		return errors.New("the writer is nil")
	}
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

// ReadSlot reads what [WriteSlot] wrote, straight into the places that plan gives the tensors. It reads
// nothing after them, so several slots can follow one another in a stream.
//
// Damage shows only at the end, so the places must be fresh memory, which the caller puts to use only if
// there is no error.
func ReadSlot(r io.Reader, label SlotLabel, plan func(*SlotPlan)) error {
	if r == nil {
		return errors.New("the reader is nil")
	}
	header, err := safetensors.ReadHeader(r)
	if err != nil {
		return err
	}
	saved, noun := header.Metadata, cmp.Or(label.Noun, "slot")
	if saved["format"] != label.Format {
		return fmt.Errorf("the file is not a saved %s of this kind: its format is %.40q, want %q",
			noun, saved["format"], label.Format)
	}
	if saved["version"] != label.Version {
		return fmt.Errorf("the saved %s has version %.40q, and this release reads version %q",
			noun, saved["version"], label.Version)
	}

	// Damage could explain a wrong identity or shape, so those errors wait for the checksum.
	p := &SlotPlan{header: header, readers: map[string]func(io.Reader) error{}}
	if saved["weights"] == label.Weights {
		plan(p)
	} else {
		p.err = fmt.Errorf("the %s was saved from other weights or settings: their identity is %.12q, want %.12q",
			noun, saved["weights"], label.Weights)
	}
	checksum := checksumOfHeader(header)
	if err := header.Stream(io.TeeReader(r, checksum), p.read); err != nil {
		return err
	}
	if fmt.Sprintf("%08x", checksum.Sum32()) != saved[checksumKey] {
		return fmt.Errorf("the saved %s is damaged: its checksum does not match", noun)
	}
	return p.err
}

// checksumOfHeader returns a checksum that has been given a header, with its own digits blanked.
func checksumOfHeader(header *safetensors.Header) hash.Hash32 {
	field := func(digits string) []byte { return fmt.Appendf(nil, "%q:%.8q", checksumKey, digits) }
	before, after, _ := bytes.Cut(header.Stored, field(header.Metadata[checksumKey]))
	checksum := crc32.New(castagnoli)
	checksum.Write(before)
	checksum.Write(field(blankChecksum))
	checksum.Write(after)
	return checksum
}
