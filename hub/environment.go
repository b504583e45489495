package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linattn/linattn/internal/checkpoint"
)

// An environment is the variables of huggingface_hub, with its defaults.
type environment struct {
	cacheDir  string
	tokenPath string
	endpoint  string
	offline   bool

	headTimeout  time.Duration // for the facts about a file
	stallTimeout time.Duration // for the next bytes of a download
}

func readEnvironment() (environment, error) {
	caches := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	home := cmp.Or(os.Getenv("HF_HOME"), caches+"/huggingface")
	cacheDir, err := expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), home+"/hub"))
	if err != nil {
		return environment{}, fmt.Errorf("there is no place for the cache, so set HF_HOME: %w", err)
	}
	// A user who has no home has no saved token either.
	tokenPath, _ := expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), home+"/token"))
	return environment{
		cacheDir:     cacheDir,
		tokenPath:    tokenPath,
		endpoint:     strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		offline:      isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		headTimeout:  timeout(os.Getenv("HF_HUB_ETAG_TIMEOUT")),
		stallTimeout: timeout(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT")),
	}, nil
}

// token returns the user's token, or "" if there is none.
func (env environment) token() (string, error) {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return "", nil
	}
	token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN")))
	if token != "" {
		return token, nil
	}
	saved, err := checkpoint.ReadText(env.tokenPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the saved token cannot be read: %w", err)
	}
	return strings.TrimSpace(string(saved)), nil
}

// expand replaces a leading tilde and the variables that are set, as Python does.
func expand(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	valueOf := func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) }
	return filepath.Clean(os.Expand(path, valueOf)), nil
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// timeout reads a number of seconds, whose default is 10.
func timeout(value string) time.Duration {
	seconds, _ := strconv.ParseFloat(value, 64)
	if seconds > 0 {
		const longest = 1e9 // More would overflow a Duration.
		return time.Duration(min(seconds, longest) * float64(time.Second))
	}
	return 10 * time.Second
}
