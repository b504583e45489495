package openai

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/test/puppet"
)

func limited(t *testing.T, change func(*limits)) fixture {
	l := defaultLimits
	change(&l)
	return start(t, puppet.Folder(t, puppet.JSONTemplate, "Hi"), setup{limits: &l})
}

// send makes a request on a connection of its own, and reads nothing.
func (f fixture) send(members ...string) net.Conn {
	body := object(members...)
	return f.dial(len(body), body)
}

func (f fixture) replyOn(connection net.Conn) reply {
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	require.NoError(f, err)
	defer response.Body.Close()
	return f.read(response)
}

func TestLargeBodies(t *testing.T) {
	f := limited(t, func(l *limits) { l.body = 1000 })
	f.requireRefused(f.replyOn(f.dial(1_000_000_000, "")), http.StatusRequestEntityTooLarge)
	unannounced := io.MultiReader(strings.NewReader(strings.Repeat(" ", 1000) + object(hello)))
	f.requireRefused(f.read(f.open(http.MethodPost, chatPath, unannounced)), http.StatusRequestEntityTooLarge)
}

func TestLargeParameters(t *testing.T) {
	f := saying(t, "Hi")
	schema := `{"description": "` + strings.Repeat("a", 2<<20) + `"}`
	f.requireRefused(f.post(chatPath, object(hello, formatWith(schema))), http.StatusRequestEntityTooLarge)
	many := `"tools": [` + strings.Repeat(`{},`, mostTools) + `{}]`
	f.requireRefused(f.post(chatPath, object(hello, many)), http.StatusRequestEntityTooLarge)
	many = `"logit_bias": {` + repeated(mostBiases+1, `"#N": 1`) + `}`
	f.requireRefused(f.post(chatPath, object(hello, many)), http.StatusRequestEntityTooLarge)
}

func TestAFullQueue(t *testing.T) {
	f := start(t, puppet.Folder(t, puppet.JSONTemplate, "Hi"), setup{engine: engine.Options{Streams: 1, Queue: 1}})
	first := f.send(hello, endless, `"n": 2`)
	f.await("both are accepted", func() bool { return f.engine.Stats().Requests == 2 })
	refused := f.post(chatPath, object(hello, `"stream": true`))
	f.requireRefused(refused, http.StatusTooManyRequests)
	assert.Equal(t, "1", refused.header.Get("Retry-After"))

	first.Close()
	f.awaitIdle()
	f.requireRefused(f.post(chatPath, object(hello, endless, `"n": 100`)), http.StatusTooManyRequests)
	f.awaitIdle() // The choices that were accepted must not run on.
	assert.Equal(t, "Hi", f.chat(hello).content)
}

func TestRequestsShareALimitOfMemory(t *testing.T) {
	f := limited(t, func(l *limits) { l.held = bytesPerRequest + 10_000 })
	f.requireRefused(f.post(chatPath, object(hello)+strings.Repeat(" ", 10_000)), http.StatusTooManyRequests)
	f.awaitIdle()
	f.requireRefused(f.post(chatPath, object(hello, endless, `"logprobs": true`)), http.StatusTooManyRequests)
	f.awaitIdle()
	echoed := `"echo": true, "n": 20, "prompt": "` + strings.Repeat("a", 1000) + `"`
	f.requireRefused(f.post(completionPath, object(echoed)), http.StatusTooManyRequests)
	f.awaitIdle()

	stalled := f.dial(10, "{")
	f.await("it is being read", func() bool { return f.handler.held.Load() > 0 })
	f.requireRefused(f.post(chatPath, object(hello)), http.StatusTooManyRequests)
	stalled.Close()
	f.awaitIdle()
	assert.Equal(t, http.StatusOK, f.post(chatPath, object(hello)).status)
}

func formatWith(schema string) string {
	return `"response_format": {"type": "json_schema", "json_schema": {"schema": ` + schema + `}}`
}

// repeated joins so many copies of a text with commas, and puts each one's number in the place of #N.
func repeated(count int, text string) string {
	var copies []string
	for n := range count {
		copies = append(copies, strings.ReplaceAll(text, "#N", strconv.Itoa(n+1)))
	}
	return strings.Join(copies, ",")
}

func TestCompiledSchemasCountAsMemory(t *testing.T) {
	f := limited(t, func(l *limits) { l.held = bytesPerRequest + 100_000 })
	for unions, status := range map[int]int{1: http.StatusOK, 7: http.StatusTooManyRequests} {
		schema := `{"type": "object", "allOf": [` +
			repeated(unions, `{"anyOf": [{"required": ["a#N"]}, {"required": ["b#N"]}]}`) + `]}`
		asTool := `"tools": [{"type": "function", "function": {"name": "f", "parameters": ` + schema + `}}]`
		for _, member := range []string{formatWith(schema), asTool} {
			assert.Equal(t, status, f.post(chatPath, object(hello, member, `"max_tokens": 1`)).status)
			f.awaitIdle()
		}
	}
}

func TestAnAnswerThatOutgrowsItsSchemaFailsAlone(t *testing.T) {
	f := saying(t, "Hi")
	rivals := `{"anyOf": [` + repeated(100, `{"type": "array", "maxItems": #N, "items": {"$ref": "#"}}`) + `]}`
	const onlyBrackets = `"logit_bias": {"91": 100}, "max_tokens": 50`
	f.requireRefused(f.post(chatPath, object(hello, formatWith(rivals), onlyBrackets)), http.StatusRequestEntityTooLarge)
	assert.Equal(t, "Hi", f.chat(hello).content)
}

func TestAClientThatSendsSlowly(t *testing.T) {
	f := limited(t, func(l *limits) { l.patience = 100 * time.Millisecond })
	stalled := f.dial(10, "{")
	_, err := io.ReadAll(stalled) // This ends only when the server hangs up.
	require.NoError(t, err)
	f.await("it is logged", func() bool { return strings.Contains(f.log.String(), "status=408") })
}

func TestAClientThatDoesNotRead(t *testing.T) {
	f := limited(t, func(l *limits) { l.patience = 100 * time.Millisecond })
	f.send(hello, endless, `"stream": true, "logprobs": true, "top_logprobs": 20`)
	f.await("it is dropped", func() bool { return f.engine.Stats().Cancelled == 1 })
	f.awaitIdle()
}

func TestAnAnswerMayOutlastThePatience(t *testing.T) {
	const patience = 200 * time.Millisecond
	f := limited(t, func(l *limits) { l.patience = patience })
	for range mostPreparing {
		f.handler.preparing <- struct{}{}
	}
	waiting := f.send(hello)
	time.Sleep(2 * patience)
	<-f.handler.preparing
	assert.Equal(t, http.StatusOK, f.replyOn(waiting).status)
}

func TestAClosedConnectionStopsAPrefill(t *testing.T) {
	long := `"messages": [{"role": "user", "content": "` + strings.Repeat("a ", 150_000) + `"}]`
	for _, mode := range []string{`"stream": false`, `"stream": true`} {
		f := saying(t, "Hi")
		connection := f.send(long, mode)
		f.await("the prefill starts", func() bool { return f.engine.Stats().Batches > 0 })
		connection.Close()
		f.awaitIdle()
		assert.EqualValues(t, 1, f.engine.Stats().Cancelled)
		assert.Zero(t, f.engine.Stats().AnswerTokens)
	}
}

func TestAClosedEngine(t *testing.T) {
	f := saying(t, "Hi")
	running := f.open(http.MethodPost, chatPath, strings.NewReader(object(hello, endless, `"stream": true`)))
	f.engine.Close()
	assert.Regexp(t, `(^|\n)data: \{"error":\{.*"code":"shutting_down"\}\}\n\n$`, f.read(running).text)
	f.requireRefused(f.post(chatPath, object(hello)), http.StatusServiceUnavailable)
}
