package hub

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// newGGUFHub returns a hub whose model has only GGUF files, each of which holds its own name.
func newGGUFHub(t *testing.T) *testHub {
	h := newTestHub(t)
	h.files = map[string]string{}
	var siblings []map[string]string
	for _, name := range []string{
		"m-Q4_K_M.gguf", "m-BF16.gguf", "m.f16.gguf", "mmproj-F16.gguf", "m-IQ2_XS.gguf",
		"m-Q6_K.gguf", "m-UD-Q6_K.gguf",
		"Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf", "../m-Q5_0.gguf",
	} {
		h.files[name] = name
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		isListing := r.URL.Path == "/api/models/"+repository+"/revision/main"
		return isListing && json.NewEncoder(w).Encode(map[string]any{"sha": h.commit, "siblings": siblings}) == nil
	}
	return h
}

func TestATagChoosesAGGUFFile(t *testing.T) {
	h := newGGUFHub(t)
	want := map[string]string{
		":Q4_K_M":      "m-Q4_K_M.gguf",
		":q4_k_m@main": "m-Q4_K_M.gguf",
		"@main:F16":    "m.f16.gguf",
		":m-Q6_K.gguf": "m-Q6_K.gguf",
		":Q8_0":        "Q8_0/m-Q8_0-00001-of-00002.gguf",
	}
	for _, offline := range []string{"0", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		for suffix, name := range want {
			require.Equal(t, h.path("snapshots", commit, name), mustResolve(t, repository+suffix))
		}
	}
	files := contents(t, h.path("snapshots", commit))
	require.Len(t, files, 5)
	require.Contains(t, files, "Q8_0/m-Q8_0-00002-of-00002.gguf")
	require.ErrorIs(t, resolveError(t, repository+":BF16"), errNotCached)
}

func TestATagWithoutOneUsableFileIsRefused(t *testing.T) {
	h := newGGUFHub(t)
	for suffix, want := range map[string]string{
		"":        "end the id with a tag",
		":Q5_0":   "no GGUF file for Q5_0, among [Q8_0/m-Q8_0-00001-of-00002.gguf m-BF16.gguf",
		":Q6_K":   "could be any of [m-Q6_K.gguf m-UD-Q6_K.gguf]",
		":IQ2_XS": "download the model as Q2_K",
	} {
		require.ErrorContains(t, resolveError(t, repository+suffix), want)
	}
	require.NoDirExists(t, h.path("blobs"))
	require.ErrorContains(t, resolveError(t, "models/absent.gguf"), `there is no file "models/absent.gguf"`)
}
