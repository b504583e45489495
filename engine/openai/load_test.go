package openai

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/test/folder"
	"github.com/linattn/linattn/internal/test/puppet"
	"github.com/linattn/linattn/internal/test/testkit"
)

var requestsFlag = flag.Int("requests", 400, "how many requests TestLoad sends to its own server")

// A visitor is one of the load's clients. It has one request open at a time.
type visitor struct {
	*rand.Rand
	address string
}

func (v *visitor) pick(choices ...string) string { return choices[v.IntN(len(choices))] }

func (v *visitor) validBody() string {
	system := strings.Repeat(v.pick("Be brief. ", "Be kind. "), v.IntN(4))
	return object(
		fmt.Sprintf(`"messages": [{"role": "system", "content": %q}`, system),
		fmt.Sprintf(`{"role": "user", "content": "%d?"}]`, v.IntN(50)),
		fmt.Sprintf(`"max_tokens": %d, "seed": %d`, 1+v.IntN(12), v.Int32()),
		`"stream": `+v.pick("true", "false"),
		`"cache_salt": `+v.pick(`"a"`, `"b"`, `null`),
		v.pick(`"temperature": 1`, `"n": 3`, `"logprobs": true, "top_logprobs": 3`, `"stop": ["e", "t"]`, thinks,
			`"response_format": {"type": "json_object"}`,
			`"tools": [{"type": "function", "function": {"name": "f"}}], "tool_choice": "required"`),
	)
}

// malformedBody cuts a valid body short, or replaces a byte of it, or gives a member a random value.
func (v *visitor) malformedBody() string {
	body := v.validBody()
	at := v.IntN(len(body))
	switch v.IntN(3) {
	case 0:
		return body[:at]
	case 1:
		return body[:at] + v.pick(`"`, `{`, `]`, `\`, "\xff", `-`, "\x00") + body[at+1:]
	}
	name := v.pick("messages", "tools", "tool_choice", "response_format", "stop", "logit_bias", "n",
		"chat_template_kwargs")
	value := v.pick(`[]`, `{}`, `[null]`, `[{}]`, `-1`, `1e999`, `""`, `{"type": null}`, `[[[]]]`, `{"9999": 1}`)
	return fmt.Sprintf("%s, %q: %s}", body[:len(body)-1], name, value)
}

// visit makes one request, and returns how it ended.
func (v *visitor) visit() (string, error) {
	connection, err := net.Dial("tcp", v.address)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	body, isValid := v.validBody(), v.IntN(4) > 0
	if !isValid {
		body = v.malformedBody()
	}
	request := headOfChat(len(body)) + body

	leaves := v.pick("while sending", "after sending", "while reading", "", "", "", "", "")
	if leaves == "while sending" {
		request = request[:v.IntN(len(request))]
	}
	if _, err := io.WriteString(connection, request); err != nil {
		return "", err
	}
	if leaves == "while reading" {
		_, err = connection.Read(make([]byte, 1))
	}
	if leaves != "" {
		return "left " + leaves, err
	}

	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	isWhole := json.Valid(text) || strings.HasSuffix(string(text), "data: [DONE]\n\n")
	isExpected := response.StatusCode == http.StatusOK || response.StatusCode == http.StatusTooManyRequests ||
		(!isValid && response.StatusCode == http.StatusBadRequest)
	if err == nil && !(isWhole && isExpected) {
		err = fmt.Errorf("%s for %s: %s", response.Status, body, text)
	}
	return response.Status, err
}

func TestLoad(t *testing.T) {
	const (
		visitors = 8
		budget   = 1 << 20

		// slack is for what the first requests set up once, such as the vocabulary's tree and the batches' scratch.
		slack = 1 << 20
	)
	dir := folder.CopyOf(t, hybridFolder).Write("chat_template.jinja", puppet.JSONTemplate).Dir
	before := runtime.NumGoroutine()
	f := start(t, dir, setup{engine: engine.Options{Memory: budget, Streams: 4, Queue: 6}})
	f.handler.log = slog.New(slog.DiscardHandler) // A buffer would grow.
	heapBefore := testkit.LiveHeap()

	var mutex sync.Mutex
	var peak int64
	endings := map[string]int{}
	var group sync.WaitGroup
	for i := range visitors {
		v := &visitor{Rand: rand.New(rand.NewPCG(1, uint64(i))), address: f.Listener.Addr().String()}
		group.Go(func() {
			for range *requestsFlag / visitors {
				ending, err := v.visit()
				if !assert.NoError(t, err) {
					return
				}
				mutex.Lock()
				endings[ending]++
				peak = max(peak, f.engine.Stats().Memory)
				mutex.Unlock()
			}
		})
	}
	group.Wait()
	f.awaitIdle()

	stats := f.engine.Stats()
	growth := testkit.LiveHeap() - heapBefore
	t.Logf("%v; the engine held at most %d bytes, and the heap grew by %d; %+v", endings, peak, growth, stats)
	assert.LessOrEqual(t, peak, int64(budget))
	assert.LessOrEqual(t, growth, int64(budget+slack))
	assert.Zero(t, stats.Failed)
	assert.Positive(t, stats.Evictions, "the load must fill the budget")
	assert.Positive(t, stats.Cancelled)
	require.Contains(t, endings, "200 OK")
	require.Contains(t, endings, "400 Bad Request")

	f.Server.Close()
	f.engine.Close()
	// The condition itself runs on one more goroutine.
	f.await("no goroutine is left", func() bool { return runtime.NumGoroutine() <= before+1 })
}
