package hub

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Every name that becomes part of a path in the cache must first match one of these.
var (
	repositoryPattern = regexp.MustCompile(`^\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?$`)
	commitPattern     = regexp.MustCompile(`^[0-9a-f]{40}$`)
	etagPattern       = regexp.MustCompile(`^\w[\w-]{0,127}$`)
	pathPattern       = regexp.MustCompile(`^[\pL\pN_.+=,@/-]{1,200}$`)
)

// A modelID names a model on the hub.
type modelID struct {
	repository string // owner/name
	revision   string // a branch, a tag or a commit
	tag        string // ends the name of a GGUF file, or is empty for a folder
}

// tagPattern matches a tag, which may come before the revision or after it.
var tagPattern = regexp.MustCompile(`:([\w.+/-]{1,200})`)

// parseID reads a name that is known not to exist as a path.
func parseID(name string) (modelID, error) {
	untagged, tag := name, ""
	if match := tagPattern.FindStringSubmatch(name); match != nil {
		untagged, tag = strings.Replace(name, match[0], "", 1), match[1]
	}
	repository, revision, hasRevision := strings.Cut(untagged, "@")
	if !hasRevision {
		revision = "main"
	}
	// The cache writes the slash as "--", so a name that held those could pass for another.
	isAmbiguous := strings.Contains(repository, "--") || strings.Contains(repository, "..")
	switch {
	case exists(repository) && tag != "":
		return modelID{}, fmt.Errorf("%q is a local path, so it has no tag %q", repository, tag)
	case filepath.Ext(repository) == ".gguf" && tag == "":
		return modelID{}, fmt.Errorf("there is no file %q (%w)", name, fs.ErrNotExist)
	case exists(repository):
		return modelID{}, fmt.Errorf("%q is a local path, so it has no revision %q", repository, revision)
	case isAmbiguous || !repositoryPattern.MatchString(repository):
		return modelID{}, fmt.Errorf("there is no folder %q (%w), and a hub id has the form owner/name",
			name, fs.ErrNotExist)
	case !isSafePath(revision):
		return modelID{}, fmt.Errorf("%q is not the name of a branch, a tag or a commit", revision)
	}
	return modelID{repository: repository, revision: revision, tag: tag}, nil
}

// isSafePath reports whether a path with slashes stays below its folder, and is harmless on a terminal.
func isSafePath(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "." && pathPattern.MatchString(name)
}

// exists is false for a link that leads nowhere.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
