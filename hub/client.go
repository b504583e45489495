package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A client asks the hub about the files of one model.
type client struct {
	env        environment
	endpoint   *url.URL
	repository string
	token      string
	notify     func(message string)
}

func newClient(env environment, repository string, opt Options) (*client, error) {
	endpoint, err := url.Parse(env.endpoint)
	if err != nil || !isWebAddress(endpoint) {
		return nil, errors.New("HF_ENDPOINT is not an address such as https://huggingface.co")
	}
	c := &client{env: env, endpoint: endpoint, repository: repository, token: opt.Token, notify: opt.Notify}
	if c.token == "" {
		c.token, err = env.token()
	}
	return c, err
}

func isWebAddress(address *url.URL) bool {
	isHTTP := address.Scheme == "https" || address.Scheme == "http"
	return isHTTP && address.Host != ""
}

// RoundTrip adds the token to each request for the hub itself. A header that was set once would follow
// a redirect to a subdomain, to another port, or from HTTPS to HTTP.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	isForHub := request.URL.Scheme == c.endpoint.Scheme && request.URL.Host == c.endpoint.Host
	if isForHub && c.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// request asks once for a file, from an offset on. It returns an error for a status of 400 or more.
func (c *client) request(ctx context.Context, method, revision, name string, offset int64) (*http.Response, error) {
	return c.send(ctx, method, c.repository+"/resolve/"+url.PathEscape(revision)+"/"+name, offset)
}

// send is request for any path on the hub.
func (c *client) send(ctx context.Context, method, path string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.env.endpoint+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "linattn")
	request.Header.Set("Accept-Encoding", "identity") // Sizes and offsets must count the file's own bytes.
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	web := http.Client{Transport: c, CheckRedirect: checkRedirect}
	response, err := web.Do(request)
	if err != nil {
		// The outer error only adds the address, which may hold a signature.
		return nil, c.unreachable(errors.Unwrap(err))
	}
	if response.StatusCode >= http.StatusBadRequest {
		response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	// The hub describes a large file itself, and redirects only to where its bytes are stored.
	if next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Size") != "" {
		return http.ErrUseLastResponse
	}
	const mostRedirects = 10
	if len(earlier) > mostRedirects {
		return errors.New("there are too many redirects")
	}
	return nil
}

// A remoteFile is what the hub says about a file.
type remoteFile struct {
	name   string
	commit string
	etag   string // the SHA-256 of a large file, and Git's hash of a small one
	size   int64
}

// describe asks for the facts about a file, up to so many times.
func (c *client) describe(ctx context.Context, revision, name string, tries uint) (remoteFile, error) {
	response, err := retry(ctx, tries, c.notify, func() (*http.Response, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, c.env.headTimeout, errStalled)
		defer cancel()
		return c.request(ctx, http.MethodHead, revision, name, 0)
	})
	if err != nil {
		return remoteFile{}, err
	}
	response.Body.Close()

	etag := cmp.Or(firstHeader(response, "X-Linked-Etag"), response.Header.Get("Etag"))
	file := remoteFile{
		name:   name,
		commit: firstHeader(response, "X-Repo-Commit"),
		etag:   strings.Trim(strings.TrimPrefix(etag, "W/"), `"`),
	}
	size := cmp.Or(response.Header.Get("X-Linked-Size"), response.Header.Get("Content-Length"))
	file.size, err = strconv.ParseInt(size, 10, 64)
	switch {
	case !commitPattern.MatchString(file.commit):
		return remoteFile{}, c.notAHub(name, "commit", file.commit)
	case !etagPattern.MatchString(file.etag):
		return remoteFile{}, c.notAHub(name, "hash", file.etag)
	case err != nil || file.size < 0:
		return remoteFile{}, c.notAHub(name, "size", size)
	}
	return file, nil
}

// firstHeader returns a header from the earliest answer that has it, in a chain of redirects.
func firstHeader(response *http.Response, key string) string {
	value := ""
	for ; response != nil; response = response.Request.Response {
		value = cmp.Or(response.Header.Get(key), value)
	}
	return value
}

// findCommit returns the commit that a revision is at. All files are then taken from that commit, so that
// a model which is updated meanwhile cannot arrive mixed.
func (c *client) findCommit(ctx context.Context, revision string, tries uint) (string, error) {
	config, err := c.describe(ctx, revision, configName, tries)
	if errors.Is(err, errNoEntry) {
		config, err = c.describe(ctx, revision, adapterConfigName, tries)
	}
	switch {
	case errors.Is(err, errNoEntry):
		return "", fmt.Errorf("%w %s, so it is not a whole model as transformers saves one, nor an adapter; "+
			"for a GGUF file, end the id with a tag such as :Q4_K_M", errNoFile, configName)
	case errors.Is(err, errNotFound):
		return "", fmt.Errorf("%w, or not its revision %s", errNoModel, revision)
	case err != nil:
		return "", err
	case commitPattern.MatchString(revision) && config.commit != revision:
		return "", c.notAHub(configName, "commit", config.commit)
	}
	return config.commit, nil
}
