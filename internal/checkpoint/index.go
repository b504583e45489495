package checkpoint

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// An index says which shard has each tensor.
type index struct {
	fileOf map[string]string // by the name of a tensor
	shards []string          // the names of the files, sorted

	// err is kept for whoever asks for the tensors, since others need only the config.
	err error
}

func readIndex(f *file) index {
	var content struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := f.decode(indexLimit, &content); err != nil {
		return index{err: err}
	}
	if content.Files == nil {
		return index{err: fmt.Errorf("%s has no weight_map", f.path)}
	}
	shards := map[string]bool{}
	for name, shard := range content.Files {
		if !shards[shard] && !filepath.IsLocal(shard) {
			return index{err: fmt.Errorf("%s puts %s in %q, want a file in its own folder", f.path, name, shard)}
		}
		shards[shard] = true
		if len(shards) > maxShards {
			return index{err: fmt.Errorf("%s is past the limit of %d shards", f.path, maxShards)}
		}
	}
	return index{fileOf: content.Files, shards: slices.Sorted(maps.Keys(shards))}
}

// tensors returns the tensors that the index lists. It reads no shard, so some may be missing.
func (x index) tensors(s *Source) (*Tensors, error) {
	if x.err != nil {
		return nil, x.err
	}
	headersBytes := new(atomic.Int64)
	shards := make(map[string]*shard, len(x.shards))
	for _, name := range x.shards {
		shards[name] = newShard(s.files[name], headersBytes)
	}
	shardOf := make(map[string]*shard, len(x.fileOf))
	for name, file := range x.fileOf {
		shardOf[name] = shards[file]
	}
	return newTensors(s.dir, shardOf), nil
}

// A shard is one safetensors file.
type shard struct {
	path string

	// tensors reads the header when it is first called.
	tensors func() (map[string]safetensors.Entry, error)
}

// newShard returns a shard that adds the size of its header to a total, which is limited.
func newShard(f *file, headersBytes *atomic.Int64) *shard {
	read := func() (map[string]safetensors.Entry, error) {
		if f.err != nil {
			return nil, f.err
		}
		content, err := safetensors.Read(f, f.version.Size())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		headerBytes := f.version.Size()
		for _, entry := range content.Tensors {
			headerBytes -= entry.Bytes().Size()
		}
		total := headersBytes.Add(headerBytes)
		if total > maxHeadersBytes {
			return nil, fmt.Errorf("%s: the shards' headers are past the limit of %d MiB", f.path, maxHeadersBytes>>20)
		}
		return content.Tensors, nil
	}
	return &shard{path: f.path, tensors: sync.OnceValues(read)}
}
