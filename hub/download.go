package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// largestText bounds the files that are not weights. Loading would refuse a larger one.
const largestText = 100 << 20

// A downloader fills a snapshot from the hub.
type downloader struct {
	remote   *client
	snapshot snapshot
	opt      Options
}

// fetch downloads a file unless the cache has it, and reports whether the model has such a file.
func (d downloader) fetch(ctx context.Context, name string) (bool, error) {
	if d.snapshot.has(name) {
		return true, nil
	}
	if d.snapshot.isAbsent(name) {
		return false, nil
	}
	file, err := d.remote.describe(ctx, d.snapshot.commit, name, mostTries)
	switch {
	case errors.Is(err, errNoEntry):
		d.snapshot.markAbsent(name)
		return false, nil
	case errors.Is(err, errNotFound):
		return false, nil
	case err == nil:
		err = d.store(ctx, file)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", name, err)
	}
	return true, nil
}

// store puts a file in the snapshot. It downloads the blob unless another commit or program has brought it.
func (d downloader) store(ctx context.Context, file remoteFile) error {
	if file.commit != d.snapshot.commit {
		return d.remote.notAHub(file.name, "commit", file.commit)
	}
	isWeights := slices.Contains([]string{".safetensors", ".bin", ".gguf"}, filepath.Ext(file.name))
	if !isWeights && file.size > largestText {
		return fmt.Errorf("it has %d bytes, and the limit for such a file is %d", file.size, largestText)
	}
	if err := d.snapshot.cache.prepare(); err != nil {
		return err
	}
	lock, err := d.lock(ctx, file)
	if err != nil {
		return err
	}
	defer lock.Close()

	blob := filepath.Join(d.snapshot.cache.dir, "blobs", file.etag)
	if sizeOf(blob) != file.size {
		t := transfer{remote: d.remote, file: file, path: blob + ".incomplete", progress: d.opt.Progress}
		if err := t.run(ctx); err != nil {
			return err
		}
		if err := os.Rename(t.path, blob); err != nil {
			return err
		}
	}
	return d.snapshot.link(file.name, blob)
}

// lock takes the lock that Python holds too while it downloads a blob.
func (d downloader) lock(ctx context.Context, file remoteFile) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(d.snapshot.cache.locks, file.etag+".lock"), flock.SetPermissions(0o664))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		d.opt.Notify("waiting for another program that is downloading " + file.name)
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	return lock, err
}

// sizeOf returns -1 if there is no such file.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}
