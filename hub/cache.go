package hub

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint"
)

var errNotCached = errors.New("the model is not in the cache")

// A cache is one model's part of huggingface_hub's cache. Its folder has:
//
//	refs/REVISION          the commit that a branch or a tag was last seen at
//	blobs/ETAG             the contents of a file, which are ETAG.incomplete while they arrive
//	snapshots/COMMIT/NAME  a link to a blob
//	.no_exist/COMMIT/NAME  an empty file, which says that the commit has no such file
//	trees/COMMIT.json      the files of a commit, if Python has listed them
type cache struct {
	root  string // holds all models
	dir   string
	locks string // has a file ETAG.lock for each blob
}

func newCache(root, repository string) cache {
	folder := "models--" + strings.ReplaceAll(repository, "/", "--")
	return cache{root: root, dir: filepath.Join(root, folder), locks: filepath.Join(root, ".locks", folder)}
}

// find returns the folder of a revision, if the cache has all that loading needs.
func (c cache) find(revision string) (string, error) {
	commit := c.commitOf(revision)
	if !commitPattern.MatchString(commit) {
		return "", fmt.Errorf("%w %s", errNotCached, c.root)
	}
	s := c.snapshot(commit)
	err := gather(s.dir, func(name string) (bool, error) {
		// Like transformers, this takes a file that the cache knows nothing about to be absent.
		_, isListed := s.listed[name]
		if isListed && !s.has(name) {
			return false, fmt.Errorf("%w %s", errNoFile, name)
		}
		return s.has(name), nil
	})
	if errors.Is(err, errNoFile) {
		return "", fmt.Errorf("%w %s, or only in part: there, %w", errNotCached, c.root, err)
	}
	return s.dir, err
}

// commitOf returns "" for a revision that has not been seen.
func (c cache) commitOf(revision string) string {
	if commitPattern.MatchString(revision) {
		return revision
	}
	commit, _ := os.ReadFile(filepath.Join(c.dir, "refs", revision))
	return strings.TrimSpace(string(commit))
}

func (c cache) setRevision(revision, commit string) error {
	if c.commitOf(revision) == commit {
		return nil
	}
	return writeFile(filepath.Join(c.dir, "refs", revision), commit)
}

// prepare makes the folders that a download needs, and marks the cache as one that backups may skip.
func (c cache) prepare() error {
	for _, dir := range []string{c.locks, filepath.Join(c.dir, "blobs")} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	if tag := filepath.Join(c.root, "CACHEDIR.TAG"); !exists(tag) {
		_ = writeFile(tag, "Signature: 8a477f597d28d172789f06886806bc55\n") // Only backups would miss it.
	}
	return nil
}

// A snapshot is the cached files of one commit.
type snapshot struct {
	cache  cache
	commit string
	dir    string
	listed map[string]struct{} // every file of the commit, or nothing if that is not known
}

func (c cache) snapshot(commit string) snapshot {
	s := snapshot{cache: c, commit: commit, dir: filepath.Join(c.dir, "snapshots", commit)}
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	err := checkpoint.ReadJSON(filepath.Join(c.dir, "trees", commit+".json"), &tree)
	if err == nil && tree.Version == 1 {
		s.listed = tree.Files
	}
	return s
}

func (s snapshot) has(name string) bool {
	return exists(filepath.Join(s.dir, name))
}

// isAbsent reports whether the commit is known to have no such file.
func (s snapshot) isAbsent(name string) bool {
	_, isListed := s.listed[name]
	isLeftOut := len(s.listed) > 0 && !isListed
	return isLeftOut || exists(s.absenceMark(name))
}

// markAbsent saves later calls a request. It may fail, since a cache can be read-only.
func (s snapshot) markAbsent(name string) {
	_ = writeFile(s.absenceMark(name), "")
}

func (s snapshot) absenceMark(name string) string {
	return filepath.Join(s.cache.dir, ".no_exist", s.commit, name)
}

// link gives a blob its name in the snapshot. The caller holds the blob's lock.
func (s snapshot) link(name, blob string) error {
	if s.has(name) {
		return nil
	}
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	target, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	_ = os.Remove(path) // There may be a link that leads nowhere.
	if err := os.Symlink(target, path); err != nil {
		return os.Link(blob, path) // On Windows, symbolic links take a privilege.
	}
	return nil
}

// writeFile replaces a file in one step. The file gets the usual permissions, since users share caches.
func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()[:8] + ".tmp"
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, []byte(text), 0o666); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
