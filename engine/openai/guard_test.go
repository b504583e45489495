package openai

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/puppet"
)

func withKeys(t *testing.T, keys ...string) fixture {
	return start(t, puppet.Folder(t, puppet.JSONTemplate, "Hi"), setup{api: Options{Name: "org/name", Keys: keys}})
}

func TestKeys(t *testing.T) {
	f := withKeys(t, "first", "second")
	for _, header := range []string{"", "Bearer", "Bearer firs", "Bearer first2", "first", "Basic first"} {
		stranger := f.with("Authorization", header)
		assert.Equal(t, "invalid_api_key", f.requireRefused(stranger.post(chatPath, object(hello)), 401).Code)
		for _, path := range []string{"/v1/models", "/v1/models/org/name", "/metrics"} {
			f.requireRefused(stranger.get(path), http.StatusUnauthorized)
		}
		assert.Equal(t, http.StatusOK, stranger.get("/health").status)
	}
	for _, header := range []string{"Bearer first", "bearer second"} {
		assert.Equal(t, "Hi", f.with("Authorization", header).with("Host", "models.test").chat(hello).content)
	}
	assert.Equal(t, "Hi", withKeys(t).with("Authorization", "anything at all").chat(hello).content)

	_, err := NewHandler(f.engine, Options{Keys: []string{"good", ""}})
	assert.ErrorContains(t, err, "key 2 is empty")
}

func TestWebPagesOfOtherOrigins(t *testing.T) {
	f := withKeys(t)
	for _, page := range []fixture{
		f.with("Origin", "https://page.test"),
		f.with("Origin", "null"),
		f.with("Origin", "http://127.0.0.1:1"),
		f.with("Sec-Fetch-Site", "same-site"),
		// After a name has been rebound to loopback, a browser takes the server for the page's own origin.
		f.with("Host", "page.test").with("Origin", "http://page.test").with("Sec-Fetch-Site", "same-origin"),
		f.with("Host", "localhost.page.test"),
		f.with("Host", "127.0.0.1.page.test:80"),
	} {
		f.requireRefused(page.post(chatPath, object(hello)), http.StatusForbidden)
		preflight := page.open(http.MethodOptions, chatPath, nil)
		assert.Empty(t, preflight.Header.Get("Access-Control-Allow-Origin"))
	}
	f.requireRefused(f.with("Host", "page.test").get("/metrics"), http.StatusForbidden)
	assert.Zero(t, f.engine.Stats().Requests)

	for _, host := range []string{"localhost", "LOCALHOST:8080", "127.0.0.1", "[::1]:8080"} {
		assert.Equal(t, "Hi", f.with("Host", host).with("Origin", "http://"+host).chat(hello).content)
	}
}

func TestOtherMachinesNeedAKey(t *testing.T) {
	status := func(f fixture) int {
		request := httptest.NewRequest(http.MethodPost, "http://localhost"+chatPath, strings.NewReader(object(hello)))
		request.Header.Set("Authorization", "Bearer key")
		response := httptest.NewRecorder()
		f.handler.ServeHTTP(response, request) // The request claims an address that is not loopback.
		return response.Code
	}
	assert.Equal(t, http.StatusForbidden, status(withKeys(t)))
	assert.Equal(t, http.StatusOK, status(withKeys(t, "key")))
}

func TestKeysAndSaltsShareNoCache(t *testing.T) {
	clients := []struct{ key, salt string }{{key: "a"}, {key: "ab"}, {key: "a", salt: "b"}, {key: "a", salt: "c"}}
	for _, f := range []fixture{withKeys(t, "a", "ab"), withKeys(t)} {
		for _, c := range clients {
			cached := func() int {
				client := f.with("Authorization", "Bearer "+c.key)
				return client.whole(chatPath, hello, `"cache_salt": "`+c.salt+`"`).Usage.Details.Cached
			}
			assert.Zero(t, cached(), c)
			assert.Positive(t, cached(), c)
		}
	}
}

func TestLogsAndMetricsHoldNoText(t *testing.T) {
	f := saying(t, "secret").with("Authorization", "Bearer secret")
	f.chat(`"messages": [{"role": "user", "content": "secret"}], "user": "secret", "cache_salt": "secret"`)
	for _, body := range []string{
		`secret`, `{"model": "secret"}`, object(hello, `"secret": 1`), `{"messages": [{"role": "secret"}]}`,
	} {
		f.post(chatPath+"?secret", body)
	}
	f.get("/secret")
	f.get("/v1/models/secret")
	f.await("all are logged", func() bool { return strings.Count(f.log.String(), "\n") == 8 })

	metrics := f.get("/metrics").text
	assert.NotContains(t, f.log.String()+metrics, "secret")
	assert.Contains(t, f.log.String(), "status=200")
	for _, line := range []string{
		`linattn_http_requests_total{route="/v1/chat/completions",status="200"} 2`,
		`linattn_http_requests_total{route="/v1/chat/completions",status="400"} 3`,
		`linattn_prompt_tokens_total 50`,
		`linattn_completion_tokens_total 2`,
		`linattn_first_token_seconds_bucket{le="+Inf"} 2`,
	} {
		assert.Contains(t, metrics, line+"\n")
	}
}

func TestModels(t *testing.T) {
	f := withKeys(t)
	one := f.get("/v1/models/org/name")
	require.Equal(t, http.StatusOK, one.status)
	assert.Regexp(t, `^\{"id":"org/name","object":"model","created":\d+,"owned_by":"linattn"`, one.text)
	assert.Equal(t, one.text, f.get("/v1/models/org%2Fname").text)
	assert.JSONEq(t, `{"object": "list", "data": [`+one.text+`]}`, f.get("/v1/models").text)
	f.requireRefused(f.get("/v1/models/other"), http.StatusNotFound)
}
