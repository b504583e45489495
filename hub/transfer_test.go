package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (h *testHub) incomplete() string { return h.path("blobs", sha256Of(weights)+".incomplete") }

// sendPart announces the weights from one offset on, and sends them only up to another.
func sendPart(w http.ResponseWriter, from, to int) {
	refuse(w, http.StatusPartialContent,
		"Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(weights)-1, len(weights)),
		"Content-Length", fmt.Sprint(len(weights)-from))
	io.WriteString(w, weights[from:to])
	w.(http.Flusher).Flush()
}

func TestResumesAsOftenAsItAdvances(t *testing.T) {
	h := newTestHub(t)
	h.onWeights(func(w http.ResponseWriter, _ *http.Request, earlier int) {
		sendPart(w, earlier*1000, earlier*1000+1000)
	})
	require.Equal(t, weights, contents(t, mustResolve(t, repository))[weightsName])
	require.Len(t, h.ranges(), 10)
	require.Equal(t, "bytes=9000-", h.ranges()[9])
}

func TestResumesAfterAStall(t *testing.T) {
	h := newTestHub(t)
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.3")
	h.onWeights(func(w http.ResponseWriter, r *http.Request, earlier int) {
		if earlier > 0 {
			h.serveFile(w, r)
			return
		}
		sendPart(w, 0, 4000)
		<-r.Context().Done()
	})
	require.Equal(t, weights, contents(t, mustResolve(t, repository))[weightsName])
	require.Contains(t, h.ranges(), "bytes=4000-")
}

func TestResumesAfterACancellation(t *testing.T) {
	h := newTestHub(t)
	h.onWeights(func(w http.ResponseWriter, r *http.Request, _ int) {
		sendPart(w, 0, 4000)
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Resolve(ctx, repository, Options{Progress: func(file string, done, total int64) {
		if file == weightsName && done == 4000 && total == int64(len(weights)) {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	require.NoFileExists(t, h.path("snapshots", commit, weightsName))

	h.onWeights(func(w http.ResponseWriter, r *http.Request, _ int) { h.serveFile(w, r) })
	require.Equal(t, weights, contents(t, mustResolve(t, repository))[weightsName])
	require.Equal(t, []string{"", "bytes=4000-"}, h.ranges())
}

func TestWhatAnEarlierDownloadLeft(t *testing.T) {
	for left, want := range map[string][]string{
		weights:       nil,
		"wrong":       {"bytes=5-", ""},
		weights + "!": {""},
	} {
		h := newTestHub(t)
		require.NoError(t, writeFile(h.incomplete(), left))
		require.Equal(t, weights, contents(t, mustResolve(t, repository))[weightsName])
		require.Equal(t, want, h.ranges())
	}
}

func TestServerThatIgnoresTheRange(t *testing.T) {
	h := newTestHub(t)
	require.NoError(t, writeFile(h.incomplete(), weights[:1234]))
	h.onWeights(func(w http.ResponseWriter, _ *http.Request, _ int) { io.WriteString(w, weights) })
	require.Equal(t, weights, contents(t, mustResolve(t, repository))[weightsName])
	require.Len(t, h.ranges(), 1)
}

func TestBadDownloadsAreNeverLinked(t *testing.T) {
	for want, serve := range map[string]func(w http.ResponseWriter){
		"its SHA-256 is":     func(w http.ResponseWriter) { io.WriteString(w, strings.Repeat("x", len(weights))) },
		"is longer than":     func(w http.ResponseWriter) { io.WriteString(w, weights+weights) },
		"broke off at byte":  func(w http.ResponseWriter) { io.WriteString(w, weights[:100]) },
		`the range "bytes 7`: func(w http.ResponseWriter) { sendPart(w, 7, 100) },
		"502 Bad Gateway":    func(w http.ResponseWriter) { refuse(w, http.StatusBadGateway) },
		"cannot be reached":  func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		h := newTestHub(t)
		h.onWeights(func(w http.ResponseWriter, _ *http.Request, _ int) { serve(w) })
		err := resolveError(t, repository)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
		require.NoFileExists(t, h.path("blobs", sha256Of(weights)))
		require.NoFileExists(t, h.path("snapshots", commit, weightsName))
		require.LessOrEqual(t, sizeOf(h.incomplete()), int64(100))
	}
}

func TestFullDisk(t *testing.T) {
	if !exists("/dev/full") {
		t.Skip("this system has no /dev/full")
	}
	h := newTestHub(t)
	require.NoError(t, os.MkdirAll(h.path("blobs"), 0o777))
	require.NoError(t, os.Symlink("/dev/full", h.incomplete()))
	require.ErrorContains(t, resolveError(t, repository), "the disk is full")
	require.Len(t, h.ranges(), 1)
}

func TestDeletedBlobIsFetchedAgain(t *testing.T) {
	h := newTestHub(t)
	mustResolve(t, repository)
	require.NoError(t, os.Remove(h.path("blobs", sha256Of(weights))))
	require.Equal(t, weights, contents(t, mustResolve(t, repository))[weightsName])
}

func TestConcurrentCallsDownloadOnce(t *testing.T) {
	h := newTestHub(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			dir, err := Resolve(t.Context(), repository, Options{})
			assert.NoError(t, err)
			assert.Equal(t, weights, contents(t, dir)[weightsName])
		})
	}
	group.Wait()
	require.ElementsMatch(t, []string{configName, "tokenizer.json", weightsName}, h.downloads())
}

func TestWaitsForPythonsLock(t *testing.T) {
	h := newTestHub(t)
	path := filepath.Join(h.home, "hub", ".locks", "models--owner--name", sha256Of(weights)+".lock")
	require.NoError(t, writeFile(path, ""))
	lock := flock.New(path)
	require.NoError(t, lock.Lock())
	finish := func(message string) {
		require.Contains(t, message, "waiting for another program")
		require.NoError(t, writeFile(h.path("blobs", sha256Of(weights)), weights))
		require.NoError(t, lock.Close())
	}
	dir, err := Resolve(t.Context(), repository, Options{Notify: finish})
	require.NoError(t, err)
	require.Equal(t, weights, contents(t, dir)[weightsName])
	require.Empty(t, h.ranges())
}
