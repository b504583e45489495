package hub

import "context"

// A target is what an id asks for: a folder as transformers saves one, or a GGUF file.
type target interface {
	// findCached returns its path, if the cache has all of it.
	findCached(c cache, revision string) (string, error)

	// findCommit asks the hub which commit a revision is at, up to so many times.
	findCommit(ctx context.Context, remote *client, revision string, tries uint) (string, error)

	// gather fetches it into the folder of that commit, and returns its path.
	gather(dir string, fetch fetcher) (string, error)
}

func (id modelID) target() target {
	if id.tag != "" {
		return &ggufFile{tag: id.tag}
	}
	return folder{}
}

type folder struct{}

func (folder) findCached(c cache, revision string) (string, error) { return c.find(revision) }

func (folder) findCommit(ctx context.Context, remote *client, revision string, tries uint) (string, error) {
	return remote.findCommit(ctx, revision, tries)
}

func (folder) gather(dir string, fetch fetcher) (string, error) { return dir, gather(dir, fetch) }
