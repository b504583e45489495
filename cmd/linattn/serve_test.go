//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/puppet"
)

// A runningServer is the serve command on a free port of loopback.
type runningServer struct {
	*testing.T
	url    string
	log    chan string
	status chan int
}

func startServer(t *testing.T, args ...string) runningServer {
	s := runningServer{T: t, log: make(chan string, 100), status: make(chan int, 1)}
	c := console{err: writerFunc(func(line []byte) (int, error) {
		s.log <- string(line)
		return len(line), nil
	})}
	dir := puppet.Folder(t, puppet.JSONTemplate, "Hi")
	go func() {
		s.status <- c.execute(append([]string{"serve", dir, "-addr", "127.0.0.1:0"}, args...))
		close(s.log)
	}()
	s.url = regexp.MustCompile(`http://\S+`).FindString(s.awaitLog("serving"))
	return s
}

func (s runningServer) awaitLog(words string) string {
	for line := range s.log {
		if strings.Contains(line, words) {
			return line
		}
		s.Log(line)
	}
	require.FailNow(s, "the command has ended")
	return ""
}

func (s runningServer) signal(sig syscall.Signal) { require.NoError(s, syscall.Kill(os.Getpid(), sig)) }

func (s runningServer) post(key, members string) (*http.Response, error) {
	body := strings.NewReader(`{"messages": [{"role": "user", "content": "Hello."}], ` + members + `}`)
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.url+"/chat/completions", body)
	require.NoError(s, err)
	request.Header.Set("Authorization", "Bearer "+key)
	request.Close = true
	return http.DefaultClient.Do(request)
}

// startAnswer returns a stream that is too long for a connection's buffers, so it cannot end before it is read.
func (s runningServer) startAnswer(tokens int) *bufio.Reader {
	const wordy = `"stream": true, "logit_bias": {"97": 100}, "logprobs": true, "top_logprobs": 20, "max_tokens": %d`
	response, err := s.post("", fmt.Sprintf(wordy, tokens))
	require.NoError(s, err)
	s.Cleanup(func() { response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func unsetKey(t *testing.T) {
	t.Setenv(keyVariable, "") // This restores it after the test.
	require.NoError(t, os.Unsetenv(keyVariable))
}

func TestServeFinishesItsAnswersAfterSIGTERM(t *testing.T) {
	unsetKey(t)
	s := startServer(t)
	const tokens = 6000
	stream := s.startAnswer(tokens)
	s.signal(syscall.SIGTERM)
	s.awaitLog("finishing")

	text, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Equal(t, tokens, strings.Count(string(text), `"delta":{"content":"a"}`))
	assert.True(t, strings.HasSuffix(string(text), "data: [DONE]\n\n"))
	s.awaitLog("status=200")
	assert.Zero(t, <-s.status)
}

func TestServeEndsItsAnswersAfterASecondSignal(t *testing.T) {
	unsetKey(t)
	s := startServer(t)
	stream := s.startAnswer(1_000_000)
	s.signal(syscall.SIGTERM)
	s.awaitLog("finishing")
	s.signal(syscall.SIGINT)

	text, _ := io.ReadAll(stream) // On a busy machine the server may hang up before its last event is read.
	assert.NotContains(t, string(text), "[DONE]")
	assert.Equal(t, 130, <-s.status)
}

func TestServeTakesKeysFromTheEnvironmentAndAFile(t *testing.T) {
	t.Setenv(keyVariable, "first\n")
	file := filepath.Join(t.TempDir(), "keys.txt")
	require.NoError(t, os.WriteFile(file, []byte("\uFEFFsecond\r\n\r\n#comment\r\n third "), 0o600))
	s := startServer(t, "-keys", file, "-name", "tiny", "-precision", "int8")
	for key, want := range map[string]int{"first": 200, "second": 200, "third": 200, "": 401, "#comment": 401} {
		response, err := s.post(key, `"model": "tiny"`)
		require.NoError(t, err)
		response.Body.Close()
		assert.Equal(t, want, response.StatusCode, key)
	}
	s.signal(syscall.SIGTERM)
	assert.Zero(t, <-s.status)
}

func TestServeRefusesBeforeItListens(t *testing.T) {
	unsetKey(t)
	refusal := func(args ...string) string {
		var stderr strings.Builder
		missing := filepath.Join(t.TempDir(), "missing")
		assert.Equal(t, statusUnusable, console{err: &stderr}.execute(append([]string{"serve", missing}, args...)))
		return stderr.String()
	}
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		assert.Contains(t, refusal("-addr", address), "needs an API key")
	}
	assert.Contains(t, refusal("-keys", os.DevNull), "has no key")
	assert.Contains(t, refusal("-keys", ""), "-keys")
	for _, name := range []string{"-memory", "-tokens", "-streams", "-queue"} {
		assert.Contains(t, refusal(name, "0"), name+" is 0")
	}
	t.Setenv(keyVariable, " ")
	assert.Contains(t, refusal(), keyVariable+" is empty")
}
