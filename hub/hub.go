// Package hub turns the name of a model into a local folder. It downloads from the Hugging Face Hub into the
// cache of Python's huggingface_hub, so that neither fetches what the other already has.
//
// It follows HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_HUB_OFFLINE and the other variables in docs/hub.md.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Options are the settings of [Resolve]. The zero value downloads in silence. Both functions are called
// on the goroutine that called Resolve.
type Options struct {
	_ struct{}

	// Token opens gated and private models. The default is HF_TOKEN, or else the one that "hf auth login" saved.
	Token string

	// Progress, if not nil, is called often while a file downloads, and with done equal to total at its end.
	// Both count the bytes of that file.
	Progress func(file string, done, total int64)

	// Notify, if not nil, is given a line for the user whenever Resolve has to wait or to do without the hub.
	Notify func(message string)
}

// Resolve returns the folder of a model, for model.Load, train.Load and tokenizer.Load. A name that exists
// as a path is returned as it is. Any other must be a hub id such as "Qwen/Qwen3.5-0.8B", which may be
// followed by "@" and a branch, a tag or a commit. An id such as "unsloth/Qwen3.5-0.8B-GGUF:Q4_K_M" gives the path
// of the GGUF file whose name ends so, or of its first part. The id of a PEFT adapter gives its folder, for
// model.Options, and does not fetch its base.
//
// Resolve downloads the files that loading needs and the cache lacks, and refuses an unsupported folder before
// it fetches the weights. If the hub does not answer, it returns the cached model. After an error or a
// cancellation, the next call resumes the download. Any number of programs may call it at once.
func Resolve(ctx context.Context, name string, opt Options) (string, error) {
	if ctx == nil {
		return "", errors.New("hub: the context is nil")
	}
	_, pathErr := os.Lstat(name)
	if pathErr == nil {
		return name, nil
	}
	if errors.Is(pathErr, fs.ErrPermission) {
		return "", fmt.Errorf("hub: %w", pathErr)
	}
	id, err := parseID(name)
	if err != nil {
		return "", fmt.Errorf("hub: %w", err)
	}
	dir, err := resolveID(ctx, id, opt.withDefaults())
	if err == nil {
		return dir, nil
	}

	// A name such as "models/qwen" has the form of an id, but is more likely a slip of the hand.
	owner, rest, _ := strings.Cut(name, "/")
	isUnknown := errors.Is(err, errNoModel) || errors.Is(err, errNotCached)
	if isUnknown && exists(owner) {
		missing := fmt.Errorf("the folder %s has no %s (%w)", owner, rest, fs.ErrNotExist)
		return "", fmt.Errorf("hub: %w, and as a hub id: %w", missing, err)
	}
	return "", fmt.Errorf("hub: %s: %w", name, err)
}

func (opt Options) withDefaults() Options {
	if opt.Progress == nil {
		opt.Progress = func(string, int64, int64) {}
	}
	if opt.Notify == nil {
		opt.Notify = func(string) {}
	}
	return opt
}

func resolveID(ctx context.Context, id modelID, opt Options) (string, error) {
	env, err := readEnvironment()
	if err != nil {
		return "", err
	}
	cache := newCache(env.cacheDir, id.repository)
	wanted := id.target()
	cachedPath, cacheErr := wanted.findCached(cache, id.revision)
	if env.offline {
		if cacheErr != nil {
			return "", fmt.Errorf("HF_HUB_OFFLINE forbids downloads, and %w", cacheErr)
		}
		return cachedPath, nil
	}

	remote, err := newClient(env, id.repository, opt)
	if err != nil {
		return "", err
	}
	isCached := cacheErr == nil
	tries := uint(mostTries)
	if isCached {
		tries = 1 // A user who has the model should not wait for a hub that is down.
	}
	commit, err := wanted.findCommit(ctx, remote, id.revision, tries)
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && isCached:
		opt.Notify(fmt.Sprintf("using the cached %s, since %v", id.repository, err))
		return cachedPath, nil
	case errors.Is(err, errUnreachable):
		return "", fmt.Errorf("%w, and %w", err, cacheErr)
	case err != nil:
		return "", err
	}

	d := downloader{remote: remote, snapshot: cache.snapshot(commit), opt: opt}
	path, err := wanted.gather(d.snapshot.dir, func(name string) (bool, error) { return d.fetch(ctx, name) })
	if err == nil {
		// The revision moves last, so an update that breaks off leaves the older model usable offline.
		err = cache.setRevision(id.revision, commit)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return "", fmt.Errorf("the disk is full; free some space to resume, or set HF_HUB_CACHE: %w", err)
	}
	if err != nil {
		return "", err
	}
	return path, nil
}
