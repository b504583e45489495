package checkpoint

import (
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// A shard is one safetensors file, and its header as last read.
type shard struct {
	path string

	mu      sync.Mutex
	version fs.FileInfo // of the file that entries came from, or nil
	entries map[string]safetensors.Entry
}

// tensors returns the shard's tensors. It reads the header again only if the file has changed.
func (s *shard) tensors() (map[string]safetensors.Entry, error) {
	file, version, err := openVersion(s.path)
	if err != nil {
		return nil, err
	}
	file.Close()

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.version == nil || !sameVersion(s.version, version) {
		content, err := safetensors.Read(closedFile{s.path, version}, version.Size())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.path, err)
		}
		s.version, s.entries = version, content.Tensors
	}
	return s.entries, nil
}

func openVersion(path string) (*os.File, fs.FileInfo, error) {
	file, err := open(path)
	if err != nil {
		return nil, nil, err
	}
	version, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, version, nil
}

func sameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// A closedFile is one version of a file, which is open only during a read.
type closedFile struct {
	path    string
	version fs.FileInfo
}

func (c closedFile) ReadAt(p []byte, offset int64) (int, error) {
	file, version, err := openVersion(c.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if !sameVersion(c.version, version) {
		return 0, fmt.Errorf("%s changed while it was being read", c.path)
	}
	return file.ReadAt(p, offset)
}
