package openai

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/test/puppet"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

const (
	chatPath       = "/v1/chat/completions"
	completionPath = "/v1/completions"

	// hybridFolder is a tiny Qwen3.5 with random weights and 1,024 positions.
	hybridFolder = "../../cmd/linattn/testdata/chat"

	// hello is the members of a short chat, and endless those that make a puppet say "a" for a very long time.
	hello   = `"messages": [{"role": "user", "content": "Hello."}]`
	endless = `"logit_bias": {"97": 100}, "max_tokens": 1000000`
)

// A setup says how a test's server differs from the default.
type setup struct {
	engine engine.Options
	api    Options
	limits *limits
}

// A fixture is a server on loopback.
type fixture struct {
	*testing.T
	*httptest.Server
	handler *handler
	engine  *engine.Engine
	log     *lockedBuffer
	header  http.Header // for each request
}

type lockedBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

func start(t *testing.T, dir string, s setup) fixture {
	m, err := model.Load(dir, model.Options{Workers: 1})
	require.NoError(t, err)
	tok, err := tokenizer.Load(dir)
	require.NoError(t, err)
	e, err := engine.New(m, tok, s.engine)
	require.NoError(t, err)

	f := fixture{T: t, engine: e, log: &lockedBuffer{}, header: http.Header{}}
	s.api.Log = slog.New(slog.NewTextHandler(f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	h, err := NewHandler(e, s.api)
	require.NoError(t, err)
	f.handler = h.(*handler)
	if s.limits != nil {
		f.handler.limits = *s.limits
	}
	f.Server = httptest.NewServer(h)
	t.Cleanup(f.Server.Close)
	t.Cleanup(e.Close)
	return f
}

// saying returns a server whose every answer has these tokens.
func saying(t *testing.T, pieces ...string) fixture {
	return start(t, puppet.Folder(t, puppet.JSONTemplate, pieces...), setup{})
}

// with returns a fixture whose requests have another header too.
func (f fixture) with(name, value string) fixture {
	f.header = f.header.Clone()
	f.header.Set(name, value)
	return f
}

// object joins members into the text of a JSON object.
func object(members ...string) string { return "{" + strings.Join(members, ", ") + "}" }

func (f fixture) open(method, path string, body io.Reader) *http.Response {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, f.URL+path, body)
	require.NoError(f, err)
	request.Header = f.header
	request.Host = f.header.Get("Host")
	response, err := f.Client().Do(request)
	require.NoError(f, err)
	f.Cleanup(func() { response.Body.Close() })
	return response
}

// A reply is a response that has been read.
type reply struct {
	status int
	header http.Header
	text   string
}

func (f fixture) read(response *http.Response) reply {
	f.Helper()
	text, err := io.ReadAll(response.Body)
	require.NoError(f, err)
	return reply{status: response.StatusCode, header: response.Header, text: string(text)}
}

func (f fixture) get(path string) reply { return f.read(f.open(http.MethodGet, path, nil)) }

func (f fixture) post(path, body string) reply {
	return f.read(f.open(http.MethodPost, path, strings.NewReader(body)))
}

func headOfChat(length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", chatPath, length)
}

// dial opens a connection, and sends the start of a request whose body has some length.
func (f fixture) dial(length int, body string) net.Conn {
	connection, err := net.Dial("tcp", f.Listener.Addr().String())
	require.NoError(f, err)
	f.Cleanup(func() { connection.Close() })
	_, err = io.WriteString(connection, headOfChat(length)+body)
	require.NoError(f, err)
	return connection
}

func (f fixture) await(what string, isDone func() bool) {
	f.Helper()
	require.Eventually(f, isDone, time.Minute, time.Millisecond, what)
}

func (f fixture) awaitIdle() {
	f.Helper()
	f.await("all requests end", func() bool {
		stats := f.engine.Stats()
		return stats.Running+stats.Waiting == 0 && f.handler.held.Load() == 0
	})
}

// requireRefused checks an error's status and its form, and returns it.
func (f fixture) requireRefused(r reply, status int) apiError {
	f.Helper()
	require.Equal(f, status, r.status, r.text)
	require.Equal(f, "application/json", r.header.Get("Content-Type"))
	var body struct{ Error apiError }
	require.NoError(f, json.Unmarshal([]byte(r.text), &body))
	require.NotEmpty(f, body.Error.Message)
	require.NotEmpty(f, body.Error.Type)
	return body.Error
}

// These types are written from the protocol, apart from the server's, so that a wrong name there is noticed.
type (
	wireResponse struct {
		Choices []wireChoice
		Usage   wireUsage
	}
	wireChoice struct {
		Index          int
		Message, Delta wireMessage
		Text           string
		LogProbs       struct{ Content []wireToken }
		Finish         string `json:"finish_reason"`
	}
	wireMessage struct {
		Content  string
		Thinking string     `json:"reasoning_content"`
		Calls    []wireCall `json:"tool_calls"`
	}
	wireCall struct {
		Index    int
		ID       string
		Function struct{ Name, Arguments string }
	}
	wireToken struct {
		Token   string
		LogProb float64
		Bytes   []byte
		Top     []wireToken `json:"top_logprobs"`
	}
	wireUsage struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Details    struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
		CompletionDetails struct {
			Thinking int `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
	}
)

func (f fixture) whole(path string, members ...string) (response wireResponse) {
	f.Helper()
	r := f.post(path, object(members...))
	require.Equal(f, http.StatusOK, r.status, r.text)
	require.NoError(f, json.Unmarshal([]byte(r.text), &response))
	return response
}

// events returns the data of a stream's events, without the [DONE] that must end it.
func (f fixture) events(path string, members ...string) (events []string) {
	f.Helper()
	r := f.post(path, object(append([]string{`"stream": true`}, members...)...))
	require.Equal(f, http.StatusOK, r.status, r.text)
	require.Equal(f, "text/event-stream", r.header.Get("Content-Type"))
	text, isDone := strings.CutSuffix(r.text, "\n\ndata: [DONE]\n\n")
	require.True(f, isDone, r.text)
	for event := range strings.SplitSeq(text, "\n\n") {
		data, isData := strings.CutPrefix(event, "data: ")
		require.True(f, isData, event)
		events = append(events, data)
	}
	return events
}

// joined returns what a client makes of a stream.
func (f fixture) joined(path string, members ...string) (response wireResponse) {
	f.Helper()
	for _, data := range f.events(path, append(members, `"stream_options": {"include_usage": true}`)...) {
		var chunk wireResponse
		require.NoError(f, json.Unmarshal([]byte(data), &chunk))
		response.Usage = chunk.Usage
		for _, part := range chunk.Choices {
			for len(response.Choices) <= part.Index {
				response.Choices = append(response.Choices, wireChoice{Index: len(response.Choices)})
			}
			c := &response.Choices[part.Index]
			require.Empty(f, c.Finish, "a chunk follows the last")
			c.Finish = part.Finish
			c.Text += part.Text
			c.Message.Content += part.Delta.Content
			c.Message.Thinking += part.Delta.Thinking
			c.LogProbs.Content = append(c.LogProbs.Content, part.LogProbs.Content...)
			for _, call := range part.Delta.Calls {
				require.Len(f, c.Message.Calls, call.Index)
				c.Message.Calls = append(c.Message.Calls, call)
			}
		}
	}
	return response
}

// An outcome is what matters of a choice. A call is written as name(arguments).
type outcome struct {
	thinking, content string
	calls             []string
	finish            string
}

func outcomesOf(t *testing.T, response wireResponse) (outcomes []outcome) {
	ids := map[string]bool{"": true}
	for _, c := range response.Choices {
		o := outcome{thinking: c.Message.Thinking, content: c.Message.Content + c.Text, finish: c.Finish}
		for _, call := range c.Message.Calls {
			require.NotContains(t, ids, call.ID)
			ids[call.ID] = true
			var arguments bytes.Buffer
			require.NoError(t, json.Compact(&arguments, []byte(call.Function.Arguments)))
			o.calls = append(o.calls, call.Function.Name+"("+arguments.String()+")")
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// outcomes makes a request with a stream and without, and requires the same answers of both.
func (f fixture) outcomes(path string, members ...string) []outcome {
	f.Helper()
	whole := outcomesOf(f.T, f.whole(path, members...))
	require.Equal(f, whole, outcomesOf(f.T, f.joined(path, members...)), "the stream differs")
	return whole
}

func (f fixture) chat(members ...string) outcome {
	f.Helper()
	outcomes := f.outcomes(chatPath, members...)
	require.Len(f, outcomes, 1)
	return outcomes[0]
}

// job returns what the server makes of a chat.
func (f fixture) job(members ...string) *job {
	f.Helper()
	p, err := parseParameters([]byte(object(members...)))
	require.NoError(f, err)
	j := f.handler.readShared(p, &http.Request{})
	require.NoError(f, f.handler.readChat(p, j))
	return j
}

// prompt returns the text of a chat's prompt, with brackets around each special token. It checks that a request
// for the chat is answered, with a prompt of that length.
func (f fixture) prompt(members ...string) string {
	f.Helper()
	ids := f.job(members...).prompts[0]
	require.Len(f, ids, f.whole(chatPath, append(members, `"max_tokens": 1`)...).Usage.Prompt)
	var text []byte
	for _, id := range ids {
		spelling := f.handler.tokenizer.TokenBytes(id)
		if f.handler.tokenizer.IsSpecial(id) {
			spelling = []byte("[" + strings.Trim(string(spelling), "<|>") + "]")
		}
		text = append(text, spelling...)
	}
	return string(text)
}
