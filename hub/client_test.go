package hub

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTokenGoesOnlyToTheHub(t *testing.T) {
	for _, c := range []struct{ given, variable, disabled, want string }{
		{want: "Bearer saved"},
		{variable: "set", want: "Bearer set"},
		{given: "given", variable: "set", disabled: "1", want: "Bearer given"},
		{variable: "set", disabled: "1", want: ""},
	} {
		h := newTestHub(t)
		require.NoError(t, writeFile(filepath.Join(h.home, "token"), "\uFEFFsaved\r\n"))
		t.Setenv("HF_TOKEN", c.variable)
		t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", c.disabled)
		_, err := Resolve(t.Context(), repository, Options{Token: c.given})
		require.NoError(t, err)

		// The two servers differ only in their ports, which net/http would take for one host.
		authorization := func(r request) string { return r.authorization }
		require.Equal(t, []string{c.want}, slices.Compact(h.seen("hub", http.MethodGet, authorization)))
		require.Equal(t, []string{""}, h.seen("storage", http.MethodGet, authorization))
	}
}

func TestRedirectsWithinTheHub(t *testing.T) {
	h := newTestHub(t)
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.HasPrefix(r.URL.Path, "/owner/renamed/"):
			http.Redirect(w, r, strings.Replace(r.URL.Path, "renamed", "name", 1), http.StatusTemporaryRedirect)
		case strings.HasPrefix(r.URL.Path, "/owner/loop/"):
			http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
		case strings.HasSuffix(r.URL.Path, "/tokenizer.json"):
			refuse(w, http.StatusTemporaryRedirect,
				"Location", "/cache", "X-Repo-Commit", commit, "X-Linked-Etag", `"abc"`)
		case r.URL.Path == "/cache":
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("moved"))
		default:
			return false
		}
		return true
	}
	require.Equal(t, "moved", contents(t, mustResolve(t, "owner/renamed"))["tokenizer.json"])
	require.ErrorContains(t, resolveError(t, "owner/loop"), "too many redirects")
}

func TestNoAnswerLeadsOutsideTheCache(t *testing.T) {
	for _, c := range []struct{ header, value, want string }{
		{"X-Repo-Commit", "../../../escaped", "the commit"},
		{"X-Repo-Commit", strings.Repeat("f", 40), "the commit"},
		{"X-Linked-Etag", "../../../escaped", "the hash"},
		{"X-Linked-Etag", `..\escaped`, "the hash"},
		{"X-Linked-Etag", "..", "the hash"},
		{"X-Linked-Size", "-1", "the size"},
		{"X-Linked-Size", "200000000", "the limit for such a file"},
	} {
		h := newTestHub(t)
		h.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			refuse(w, http.StatusOK, "X-Repo-Commit", commit, "Etag", "abc", "Content-Length", "1", c.header, c.value)
			return true
		}
		require.ErrorContains(t, resolveError(t, repository+"@"+commit), c.want)
		require.Empty(t, contents(t, h.home))
	}

	for _, shard := range []string{"../../x.safetensors", "/x.safetensors", `\x.safetensors`, "?.safetensors", "x.py"} {
		h := newTestHub(t)
		delete(h.files, weightsName)
		h.files[indexName] = fmt.Sprintf(`{"weight_map": {"a": %q}}`, shard)
		require.ErrorContains(t, resolveError(t, repository), "want a safetensors file in its own folder")
	}
}

func TestRetriesAsTheHubAsks(t *testing.T) {
	h := newTestHub(t)
	h.onWeights(func(w http.ResponseWriter, r *http.Request, earlier int) {
		switch earlier {
		case 0:
			refuse(w, http.StatusTooManyRequests, "Retry-After", "1")
		case 1:
			refuse(w, http.StatusServiceUnavailable)
		default:
			h.serveFile(w, r)
		}
	})
	var notices []string
	_, err := Resolve(t.Context(), repository, Options{Notify: func(line string) { notices = append(notices, line) }})
	require.NoError(t, err)
	require.Equal(t, []string{
		"the hub answers 429 Too Many Requests; trying again in 1.0 s",
		"the hub answers 503 Service Unavailable; trying again in 0.0 s",
	}, notices)

	require.Equal(t, 55*time.Second, requestedWait(http.Header{"Ratelimit": {`"resolvers";r=0;t=55`}}))
	require.Zero(t, requestedWait(http.Header{"Ratelimit": {`"resolvers";r=10;t=55`}}))
	require.Greater(t, requestedWait(http.Header{"Retry-After": {"Fri, 01 Jan 2100 00:00:00 GMT"}}), longestWait)
}

func TestSilentHub(t *testing.T) {
	h := newTestHub(t)
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.01")
	h.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	}
	require.ErrorIs(t, resolveError(t, repository), errStalled)
}
