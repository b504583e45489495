package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
)

// A ggufFile is the [target] of an id with a tag, such as owner/name:Q4_K_M.
type ggufFile struct {
	tag   string
	names []string // all the files of the commit that was found last
}

func (g *ggufFile) findCached(c cache, revision string) (string, error) {
	commit := c.commitOf(revision)
	if !commitPattern.MatchString(commit) {
		return "", fmt.Errorf("%w %s", errNotCached, c.root)
	}
	s := c.snapshot(commit)
	g.names = nil
	fs.WalkDir(os.DirFS(s.dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		g.names = append(g.names, name) // What cannot be listed counts as absent.
		return nil
	})
	file, err := g.gather(s.dir, func(name string) (bool, error) { return s.has(name), nil })
	if err != nil {
		return "", fmt.Errorf("%w %s, or only in part: there, %w", errNotCached, c.root, err)
	}
	return file, nil
}

// A listing is what the hub says about a revision.
type listing struct {
	Commit string `json:"sha"`
	Files  []struct {
		Name string `json:"rfilename"`
	} `json:"siblings"`
}

func (g *ggufFile) findCommit(ctx context.Context, remote *client, revision string, tries uint) (string, error) {
	listed, err := retry(ctx, tries, remote.notify, func() (listing, error) { return remote.list(ctx, revision) })
	isOtherCommit := commitPattern.MatchString(revision) && listed.Commit != revision
	switch {
	case errors.Is(err, errNotFound):
		return "", fmt.Errorf("%w, or not its revision %s", errNoModel, revision)
	case err != nil:
		return "", err
	case isOtherCommit || !commitPattern.MatchString(listed.Commit):
		return "", remote.notAHub("the list of files", "commit", listed.Commit)
	}
	g.names = nil
	for _, file := range listed.Files {
		g.names = append(g.names, file.Name)
	}
	return listed.Commit, nil
}

// list asks once for the files of a revision.
func (c *client) list(ctx context.Context, revision string) (listed listing, err error) {
	const largestListing = 16 << 20
	ctx, cancel := context.WithTimeoutCause(ctx, c.env.headTimeout, errStalled)
	defer cancel()
	response, err := c.send(ctx, http.MethodGet, "api/models/"+c.repository+"/revision/"+url.PathEscape(revision), 0)
	if err != nil {
		return listed, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, largestListing))
	if err != nil {
		return listed, c.unreachable(err)
	}
	if json.Unmarshal(text, &listed) != nil {
		return listed, c.notAHub("the list of files", "text", string(text))
	}
	return listed, nil
}

func (g *ggufFile) gather(dir string, fetch fetcher) (string, error) {
	if named := gguf.TypeNamed(g.tag); named != nil && named.Check() != nil {
		return "", fmt.Errorf("that file %w", named.Check())
	}
	first, err := g.choose()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, first), fetch.required(gguf.PartNames(first)...)
}

// accessoryNames matches the files that go with a model, and are none: a vision tower, the layers for drafts, and
// an importance matrix.
var accessoryNames = regexp.MustCompile(`(?i)mmproj|^mtp-|^imatrix|imatrix\.gguf$`)

// choose returns the first part of the one model whose name ends in the tag, or is the tag.
func (g *ggufFile) choose() (string, error) {
	tagged := regexp.MustCompile(`(?i)(^|[-_./])` + regexp.QuoteMeta(g.tag) + `((-\d{5}-of-\d{5})?\.gguf)?$`)
	var models, matches []string
	for _, name := range g.names {
		isModel := path.Ext(name) == ".gguf" && isSafePath(name) && !accessoryNames.MatchString(path.Base(name))
		if !isModel || gguf.FirstPart(name) != name {
			continue
		}
		if name == g.tag {
			return name, nil
		}
		models = append(models, name)
		if tagged.MatchString(name) {
			matches = append(matches, name)
		}
	}
	const mostNamed = 40
	some := func(names []string) []string { return slices.Sorted(slices.Values(names))[:min(len(names), mostNamed)] }
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("%w GGUF file for %s, among %v", errNoFile, g.tag, some(models))
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%s could be any of %v; put one of those names after the colon", g.tag, some(matches))
}
