package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// errChanged says that a file is no longer the version that was found.
var errChanged = errors.New("changed while it was being read")

// A file is one version of a file. Reading it gives the bytes of that version, or an error.
type file struct {
	path    string
	version fs.FileInfo // nil if there is an error
	err     error       // why there is no regular file at the path

	// held keeps the version readable after another has been renamed over it. While it is nil,
	// each read opens the file again.
	held *os.File
}

// find returns the version that a file has now. It opens nothing, since opening a pipe or a device may hang.
func find(path string) *file {
	version, err := os.Stat(path)
	if err != nil {
		return &file{path: path, err: explainDanglingLink(path, err)}
	}
	if !version.Mode().IsRegular() {
		return &file{path: path, err: fmt.Errorf("%s is not a regular file", path)}
	}
	return &file{path: path, version: version}
}

// explainDanglingLink improves the error for a link that leads nowhere. A Hugging Face cache is made
// of links, and a copy of one of its snapshots leaves their targets behind.
func explainDanglingLink(path string, err error) error {
	target, linkErr := os.Readlink(path)
	if linkErr != nil || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf(`%s is a dangling symbolic link to %s; download it again, or copy its folder with "cp -rL": %w`,
		path, target, fs.ErrNotExist)
}

// is reports whether two files are the same version, or are both unreadable.
func (f *file) is(other *file) bool {
	if f.err != nil || other.err != nil {
		return f.err != nil && other.err != nil
	}
	return sameVersion(f.version, other.version)
}

func sameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (f *file) open() (*os.File, error) {
	if f.err != nil {
		return nil, f.err
	}
	return os.OpenFile(f.path, readFlags, 0)
}

// ReadAt implements [io.ReaderAt].
func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	handle := f.held
	if handle == nil {
		var err error
		handle, err = f.open()
		if err != nil {
			return 0, err
		}
		defer handle.Close()
	}
	n, readErr := handle.ReadAt(p, offset)

	// The check comes after the read, so that it also finds a program that writes the file in place.
	version, err := handle.Stat()
	if err != nil {
		return 0, err
	}
	if !sameVersion(f.version, version) {
		return 0, fmt.Errorf("%s %w", f.path, errChanged)
	}
	return n, readErr
}

// content returns all the bytes of a file whose size has been checked.
func (f *file) content() ([]byte, error) {
	content := make([]byte, f.version.Size())
	_, err := io.ReadFull(io.NewSectionReader(f, 0, f.version.Size()), content)
	return content, err
}

// holds reports whether the file can be read and has some bytes.
func (f *file) holds(want []byte) bool {
	if f.err != nil || f.version.Size() != int64(len(want)) {
		return false
	}
	content, err := f.content()
	return err == nil && bytes.Equal(content, want)
}

// checkSize returns an error unless the file can be read and has at most so many bytes.
func (f *file) checkSize(limit int64) error {
	if f.err == nil && f.version.Size() > limit {
		return fmt.Errorf("%s has %d bytes, past the limit of %d MiB", f.path, f.version.Size(), limit>>20)
	}
	return f.err
}
