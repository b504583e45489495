package checkpoint

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// ReadText returns a text file in UTF-8, without any byte-order mark. Files that must agree with one
// another are better read from a [Source].
func ReadText(path string) ([]byte, error) {
	text, err := find(path).text(otherLimit)
	return text, untrusted.Printable(err)
}

// Text is [ReadText] for one of the source's files.
func (s *Source) Text(name string) ([]byte, error) { return s.file(name).text(otherLimit) }

// Size returns the bytes of one of the source's files, or 0 if it cannot be read.
func (s *Source) Size(name string) int64 {
	if version := s.files.version(name); version != nil {
		return version.Size()
	}
	return 0
}

// ReadJSON decodes a JSON file. The file may have a byte-order mark, and Python's Infinity and NaN,
// which a [Number] can hold.
func ReadJSON(path string, into any) error {
	return untrusted.Printable(find(path).decode(otherLimit, into))
}

func (f *file) text(limit textLimit) ([]byte, error) {
	if err := f.checkSize(limit.bytes); err != nil {
		return nil, err
	}
	size := f.version.Size()
	room := size + size/2 + bytes.MinRead // UTF-16 can take half as much again in UTF-8.
	text := bytes.NewBuffer(make([]byte, 0, room))
	const readBytes = 1 << 20
	stored := bufio.NewReaderSize(io.NewSectionReader(f, 0, size), int(min(size, readBytes)))
	if _, err := text.ReadFrom(transform.NewReader(stored, unicode.BOMOverride(transform.Nop))); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(text.Bytes(), []byte(safetensors.LFSMagic)) {
		return nil, fmt.Errorf(`%s is a Git LFS pointer; fetch the file itself with "git lfs pull"`, f.path)
	}
	return text.Bytes(), nil
}

func (f *file) decode(limit textLimit, into any) error {
	text, err := f.text(limit)
	if err != nil {
		return err
	}
	if err := untrusted.DecodeJSON(text, limit.values, into); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}
