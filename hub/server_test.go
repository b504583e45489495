package hub

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	repository = "owner/name"
	commit     = "0123456789abcdef0123456789abcdef01234567"
)

var weights = strings.Repeat("0123456789", 1000)

// A testHub answers on loopback as the Hugging Face Hub does. It redirects weights to a second server.
type testHub struct {
	*httptest.Server
	storage *httptest.Server
	home    string // HF_HOME
	commit  string
	files   map[string]string

	// intercept sees each request first, and reports whether it has answered it.
	intercept func(w http.ResponseWriter, r *http.Request) bool

	mu       sync.Mutex
	requests []request
}

type request struct{ server, method, file, ranged, authorization string }

// newTestHub also points the environment at the hub and at an empty cache.
func newTestHub(t *testing.T) *testHub {
	h := &testHub{home: t.TempDir(), commit: commit, files: map[string]string{
		configName:          `{"model_type": "mamba2"}`,
		"tokenizer.json":    "{}",
		weightsName:         weights,
		"vocab.json":        "unneeded",
		"pytorch_model.bin": "unneeded",
	}}
	h.intercept = func(http.ResponseWriter, *http.Request) bool { return false }
	h.Server = h.start(t, "hub", h.serveHub)
	h.storage = h.start(t, "storage", h.serveFile)

	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HF_HOME", h.home)
	t.Setenv("HF_ENDPOINT", h.URL+"/")
	t.Chdir(t.TempDir())
	firstWait = time.Millisecond
	return h
}

func (h *testHub) start(t *testing.T, name string, serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, request{
			server:        name,
			method:        r.Method,
			file:          path.Base(r.URL.Path),
			ranged:        r.Header.Get("Range"),
			authorization: r.Header.Get("Authorization"),
		})
		h.mu.Unlock()
		if !h.intercept(w, r) {
			serve(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func (h *testHub) serveHub(w http.ResponseWriter, r *http.Request) {
	rest, isKnown := strings.CutPrefix(r.URL.EscapedPath(), "/"+repository+"/resolve/")
	revision, name, _ := strings.Cut(rest, "/")
	text, hasFile := h.files[name]
	w.Header().Set("X-Repo-Commit", h.commit)
	switch {
	case !isKnown:
		refuse(w, http.StatusUnauthorized, "X-Error-Code", "RepoNotFound")
	case !slices.Contains([]string{"main", "refs%2Fpr%2F1", h.commit}, revision):
		refuse(w, http.StatusNotFound, "X-Error-Code", "RevisionNotFound")
	case !hasFile:
		refuse(w, http.StatusNotFound, "X-Error-Code", "EntryNotFound")
	case strings.HasSuffix(name, ".safetensors"):
		w.Header().Set("X-Linked-Etag", `"`+sha256Of(text)+`"`)
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(text)))
		http.Redirect(w, r, h.storage.URL+"/"+name+"?signature=secret", http.StatusFound)
	default:
		w.Header().Set("Etag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

func (h *testHub) serveFile(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(h.files[r.URL.Path[1:]]))
}

// refuse answers with a status, and with headers that are given as names and values in turn.
func refuse(w http.ResponseWriter, status int, headers ...string) {
	for header := range slices.Chunk(headers, 2) {
		w.Header().Set(header[0], header[1])
	}
	w.WriteHeader(status)
}

// onWeights lets serve answer each download of the weights, and tells it how many came before.
func (h *testHub) onWeights(serve func(w http.ResponseWriter, r *http.Request, earlier int)) {
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/"+weightsName {
			return false
		}
		serve(w, r, len(h.ranges())-1)
		return true
	}
}

// seen returns one field of each request that a server has had with a method.
func (h *testHub) seen(server, method string, field func(request) string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var values []string
	for _, r := range h.requests {
		if r.server == server && r.method == method {
			values = append(values, field(r))
		}
	}
	return values
}

func (h *testHub) downloads() []string {
	return h.seen("hub", http.MethodGet, func(r request) string { return r.file })
}

func (h *testHub) ranges() []string {
	return h.seen("storage", http.MethodGet, func(r request) string { return r.ranged })
}

// path returns a path in the model's part of the cache.
func (h *testHub) path(parts ...string) string {
	return filepath.Join(h.home, "hub", "models--owner--name", filepath.Join(parts...))
}

func sha256Of(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func mustResolve(t *testing.T, name string) string {
	t.Helper()
	dir, err := Resolve(t.Context(), name, Options{})
	require.NoError(t, err)
	return dir
}

func resolveError(t *testing.T, name string) error {
	t.Helper()
	dir, err := Resolve(t.Context(), name, Options{})
	require.Error(t, err)
	require.Empty(t, dir)
	return err
}

// contents returns the text of each file below dir.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	}))
	return files
}
