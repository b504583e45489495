package server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/puppet"
)

// outerConfig stands for Debian's nginx.conf, and keeps all files in nginx's prefix.
const outerConfig = `daemon off; master_process off; pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	%s
}`

// startProxy runs nginx with the configuration of the docs, in which only the addresses differ.
func startProxy(t *testing.T, replicas [2]server) (address string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address = free.Addr().String()
	require.NoError(t, free.Close())

	documented, err := os.ReadFile("../../docs/nginx.conf")
	require.NoError(t, err)
	addresses := strings.NewReplacer(
		"127.0.0.1:8080", address, "127.0.0.1:8081", replicas[0].address, "127.0.0.1:8082", replicas[1].address)
	dir := t.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	text := fmt.Appendf(nil, outerConfig, addresses.Replace(string(documented)))
	require.NoError(t, os.WriteFile(config, text, 0o600))

	nginx := exec.Command("nginx", "-p", dir, "-c", config, "-e", "stderr")
	nginx.Stderr = t.Output()
	launch(t, nginx)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, "nginx.pid")) // nginx writes this once it listens.
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	return address
}

// metric returns a value from a server's own metrics.
func (s server) metric(t *testing.T, name string) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.address+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^linattn_` + name + ` (\d+)$`).FindSubmatch(text)
	require.NotNil(t, match, "%s", text)
	value, err := strconv.Atoi(string(match[1]))
	require.NoError(t, err)
	return value
}

// A conversation has a cache of its own, so it finds cached tokens only on a replica that it has been to.
type conversation struct {
	options []option.RequestOption
	chat    openai.ChatCompletionNewParams
	replica int
}

// turn returns the number of cached tokens.
func (c *conversation) turn(t *testing.T, client *openai.Client) int64 {
	answer, err := client.Chat.Completions.New(t.Context(), c.chat, c.options...)
	require.NoError(t, err)
	require.Equal(t, "Quite so.", answer.Choices[0].Message.Content)
	c.chat.Messages = append(c.chat.Messages, answer.Choices[0].Message.ToParam(), openai.UserMessage("And then?"))
	return answer.Usage.PromptTokensDetails.CachedTokens
}

func TestReplicasBehindNginx(t *testing.T) {
	dir := puppet.Folder(t, puppet.JSONTemplate, "Quite", " so.")
	replicas := [2]server{serve(t, dir), serve(t, dir)}
	client := clientOf(startProxy(t, replicas))

	var conversations []*conversation
	var homes [2][]*conversation
	for i := range 40 {
		id := fmt.Sprint("conversation ", i)
		c := &conversation{chat: question("Is it so?")}
		c.options = append(c.options, option.WithHeader("X-Conversation", id), option.WithJSONSet("cache_salt", id))
		before := replicas[1].metric(t, "prompt_tokens_total")
		assert.Zero(t, c.turn(t, client))
		if replicas[1].metric(t, "prompt_tokens_total") > before {
			c.replica = 1
		}
		conversations = append(conversations, c)
		homes[c.replica] = append(homes[c.replica], c)
	}
	t.Logf("The replicas have %d and %d conversations.", len(homes[0]), len(homes[1]))
	require.NotEmpty(t, homes[0])
	require.NotEmpty(t, homes[1])
	for range 2 {
		for _, c := range conversations {
			assert.Positive(t, c.turn(t, client), "a conversation has moved")
		}
	}

	// This stream is cut off by the loss of its replica. That it starts at all shows that nginx does not buffer it.
	endless := question("Go on.")
	endless.LogitBias = map[string]int64{"97": 100}
	endless.MaxCompletionTokens = openai.Int(1_000_000)
	stream := client.Chat.Completions.NewStreaming(t.Context(), endless, homes[0][0].options...)
	defer stream.Close()
	require.True(t, stream.Next())
	require.NoError(t, replicas[0].process.Kill())
	for stream.Next() {
		require.Empty(t, stream.Current().Choices[0].FinishReason)
	}
	assert.Error(t, stream.Err(), "the client must learn that its answer is incomplete")

	for _, c := range conversations {
		assert.Equal(t, c.replica == 1, c.turn(t, client) > 0, "only the lost replica's conversations start again")
		assert.Positive(t, c.turn(t, client))
	}
}
