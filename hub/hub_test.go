package hub

import (
	"context"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLayoutIsPythons(t *testing.T) {
	h := newTestHub(t)
	dir := mustResolve(t, repository)
	require.Equal(t, h.path("snapshots", commit), dir)
	require.Equal(t, []string{configName, "tokenizer.json", weightsName}, h.downloads())

	cached := contents(t, h.path())
	require.Equal(t, commit, cached["refs/main"])
	require.Equal(t, weights, cached["blobs/"+sha256Of(weights)])
	require.Equal(t, weights, cached["snapshots/"+commit+"/"+weightsName])
	require.Contains(t, cached, ".no_exist/"+commit+"/chat_template.jinja")
	require.FileExists(t, filepath.Join(h.home, "hub", ".locks", "models--owner--name", sha256Of(weights)+".lock"))

	h.requests = nil
	require.Equal(t, dir, mustResolve(t, repository))
	require.Len(t, h.requests, 1, "only the commit is looked up again")
}

func TestOnlyNeededFiles(t *testing.T) {
	const index = `{"weight_map": {"a": "1.safetensors", "b": "sub/2.safetensors", "c": "1.safetensors"}}`
	for _, needed := range [][]string{
		{weightsName, "tokenizer.json", "chat_template.jinja", "tokenizer_config.json", "generation_config.json"},
		{weightsName, "adapter_config.json", "adapter_model.safetensors", "added_tokens.json"},
		{weightsName, "rwkv_vocab_v20230424.txt", "special_tokens_map.json"},
		{weightsName, "tiktoken.model", "chat_template.json"},
		{weightsName, "chat_template.jinja", "additional_chat_templates/tool_use.jinja"},
		{weightsName, "tokenizer.model"},
		{weightsName, "vocab.json", "merges.txt"},
		{indexName, "1.safetensors", "sub/2.safetensors"},
	} {
		h := newTestHub(t)
		want := map[string]string{configName: h.files[configName]}
		for _, name := range needed {
			want[name] = index
		}
		h.files = maps.Clone(want)
		h.files["consolidated.safetensors"] = "unneeded"
		require.Equal(t, want, contents(t, mustResolve(t, repository)))
	}
}

func TestAnAdapterAlone(t *testing.T) {
	h := newTestHub(t)
	want := map[string]string{adapterConfigName: "{}", adapterName: weights, "tokenizer.json": "its own"}
	h.files = maps.Clone(want)
	h.files["optimizer.pt"] = "unneeded"
	dir := mustResolve(t, repository)
	require.Equal(t, want, contents(t, dir))
	t.Setenv("HF_HUB_OFFLINE", "1")
	require.Equal(t, dir, mustResolve(t, repository))

	t.Setenv("HF_HUB_OFFLINE", "")
	newTestHub(t).files = map[string]string{adapterConfigName: "{}"}
	require.ErrorContains(t, resolveError(t, repository), "has no "+adapterName)
}

func TestRevisions(t *testing.T) {
	h := newTestHub(t)
	dir := mustResolve(t, repository+"@"+commit)
	require.NoDirExists(t, h.path("refs"))
	require.Equal(t, dir, mustResolve(t, repository+"@refs/pr/1"))
	require.Equal(t, map[string]string{"pr/1": commit}, contents(t, h.path("refs", "refs")))
}

func TestUpdate(t *testing.T) {
	h := newTestHub(t)
	older := mustResolve(t, repository)
	h.commit = strings.Repeat("a", 40)
	h.files["tokenizer.json"] = "newer"
	delete(h.files, weightsName)
	require.ErrorContains(t, resolveError(t, repository), "has no model.safetensors")
	t.Setenv("HF_HUB_OFFLINE", "1")
	require.Equal(t, older, mustResolve(t, repository), "an update that failed leaves the older model")

	t.Setenv("HF_HUB_OFFLINE", "0")
	h.commit = strings.Repeat("b", 40)
	h.files[weightsName] = weights
	require.Equal(t, "newer", contents(t, mustResolve(t, repository))["tokenizer.json"])
	require.Len(t, h.ranges(), 1, "weights that have not changed are downloaded once")
}

func TestUnsupportedModelCostsOnlyItsConfig(t *testing.T) {
	for config, want := range map[string]string{
		`{"model_type": "bert"}`:                              `"bert"`,
		`{"model_type": "mamba2", "vocab_size": 0}`:           "vocab_size",
		`{"model_type": "mamba2", "quantization_config": {}}`: "quantization_config",
	} {
		h := newTestHub(t)
		h.files[configName] = config
		require.ErrorContains(t, resolveError(t, repository), want)
		require.Equal(t, []string{configName}, h.downloads())
	}
}

func TestPathsNeverReachTheHub(t *testing.T) {
	h := newTestHub(t)
	require.NoError(t, os.MkdirAll(repository, 0o777))
	require.Equal(t, repository, mustResolve(t, repository))
	require.ErrorContains(t, resolveError(t, repository+"@main"), "is a local path")

	for _, name := range []string{"", "Qwen3.5", "./a", "../a", "/no/such", "a/b/c", "a/b/", "a--b/c", "a/b?c", "~/a"} {
		err := resolveError(t, name)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, "there is no folder")
	}
	for _, revision := range []string{"", ".", "..", "../../x", "/x", `a\b`, "a\x1b"} {
		require.ErrorContains(t, resolveError(t, "a/b@"+revision), "is not the name of a branch")
	}
	require.Empty(t, h.requests)
	require.Empty(t, contents(t, h.home))

	require.ErrorContains(t, resolveError(t, "owner/nmae"), "the folder owner has no nmae")
}

func TestRefusalsHaveTheirOwnMessages(t *testing.T) {
	h := newTestHub(t)
	require.ErrorContains(t, resolveError(t, "owner/other"), "owner/other: the hub has no such model; check")
	require.ErrorContains(t, resolveError(t, repository+"@v2"), "@v2: the model has no such branch")
	for _, c := range []struct {
		status  int
		headers []string
		want    string
	}{
		{403, []string{"X-Error-Code", "GatedRepo"}, "gated; ask for access at " + h.URL + "/owner/name"},
		{401, []string{"X-Error-Code", "GatedRepo"}, "gated"},
		{401, []string{"X-Error-Message", "Invalid credentials in Authorization header"}, "not accept the token"},
		{404, []string{"X-Error-Code", "EntryNotFound"}, "has no config.json"},
		{404, nil, "no such model, or not its revision main"},
		{403, []string{"X-Error-Message", "no\u009b2J"}, `403 Forbidden: "no\u009b2J"`},
		{429, []string{"Retry-After", "99999999999999999999"}, "asks for a wait of"},
		{200, nil, "check HF_ENDPOINT"},
	} {
		h.requests = nil
		h.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			refuse(w, c.status, c.headers...)
			return true
		}
		require.ErrorContains(t, resolveError(t, repository), c.want)
		requests := 1
		if slices.Contains(c.headers, "EntryNotFound") {
			requests++ // for an adapter's config
		}
		require.Len(t, h.requests, requests)
	}
	require.Empty(t, contents(t, h.home))
}

func TestWithoutTheHub(t *testing.T) {
	h := newTestHub(t)
	dir := mustResolve(t, repository)

	h.requests = nil
	t.Setenv("HF_HUB_OFFLINE", "yes")
	require.Equal(t, dir, mustResolve(t, repository))
	require.ErrorContains(t, resolveError(t, "owner/other"), "HF_HUB_OFFLINE forbids downloads")
	require.Empty(t, h.requests)

	t.Setenv("HF_HUB_OFFLINE", "")
	h.intercept = func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }
	var notices []string
	notify := func(line string) { notices = append(notices, line) }
	found, err := Resolve(t.Context(), repository, Options{Notify: notify})
	require.NoError(t, err)
	require.Equal(t, dir, found)
	require.Len(t, notices, 1)
	require.Contains(t, notices[0], "using the cached owner/name, since the hub cannot be reached")

	require.NoError(t, os.Remove(filepath.Join(dir, weightsName)))
	require.Regexp(t, "cannot be reached.*only in part.*model.safetensors", resolveError(t, repository))
}

func TestPythonsListOfFiles(t *testing.T) {
	h := newTestHub(t)
	mustResolve(t, repository)
	require.NoError(t, os.RemoveAll(h.path(".no_exist")))
	h.files["chat_template.jinja"] = "template"
	const tree = `{"format_version": 1, "files": {"config.json": {"size": 1}, "chat_template.jinja": {"size": 8}}}`
	require.NoError(t, writeFile(h.path("trees", commit+".json"), tree))

	t.Setenv("HF_HUB_OFFLINE", "1")
	require.ErrorContains(t, resolveError(t, repository), "no chat_template.jinja")
	t.Setenv("HF_HUB_OFFLINE", "")
	h.requests = nil
	require.Equal(t, "template", contents(t, mustResolve(t, repository))["chat_template.jinja"])
	require.Len(t, h.requests, 3, "no file is asked for that the list lacks")
}

func TestPlaceOfTheCache(t *testing.T) {
	h := newTestHub(t)
	t.Setenv("HOME", h.home)
	t.Setenv("USERPROFILE", h.home)
	t.Setenv("XDG_CACHE_HOME", "")
	for _, c := range []struct{ variable, value, want string }{
		{"HF_HOME", "", ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", "~/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "$HOME/hf", "hf/hub"},
		{"HUGGINGFACE_HUB_CACHE", "~/older", "older"},
		{"HF_HUB_CACHE", "~/$NOT_SET", "$NOT_SET"},
	} {
		t.Setenv(c.variable, c.value)
		want := filepath.Join(h.home, c.want, "models--owner--name", "snapshots", commit)
		require.Equal(t, want, mustResolve(t, repository))
	}
}

func TestNilContext(t *testing.T) {
	var ctx context.Context
	_, err := Resolve(ctx, ".", Options{})
	require.EqualError(t, err, "hub: the context is nil")
}

func TestModelsLinkNoNetworkCode(t *testing.T) {
	t.Setenv("GOOS", "linux") // On Windows, package x/sys imports net for its types.
	output, err := exec.Command("go", "list", "-deps", "../model", "../tokenizer").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(output))
	require.Contains(t, packages, "os")
	require.False(t, slices.Contains(packages, "net"), "model or tokenizer imports net")
}
