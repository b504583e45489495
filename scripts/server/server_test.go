// Package server_test tries "linattn serve" from outside: with OpenAI's clients, behind nginx, and on a published
// model. It needs nginx, and a Python that has the package openai.
package server_test

import (
	"bufio"
	"flag"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/folder"
)

var (
	pythonFlag    = flag.String("python", "python", "a Python that has the package openai")
	publishedFlag = flag.Bool("published", false, "download a published model, and serve it")
)

const (
	key  = "a-key-for-tests"
	name = "tested/model"
)

var command string // the path of linattn

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "linattn")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	command = filepath.Join(dir, "linattn")
	output, err := exec.Command("go", "build", "-C", "../..", "-o", command, "./cmd/linattn").CombinedOutput()
	if err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
	m.Run()
}

// launch starts a process that ends with the test.
func launch(t *testing.T, process *exec.Cmd) {
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill() // The test may have ended it already.
		_ = process.Wait()
	})
}

// A server is a process of "linattn serve" on a free port of loopback.
type server struct {
	address string
	process *os.Process
}

var addressInLog = regexp.MustCompile(`msg=serving url=http://(\S+)/v1`)

func serve(t *testing.T, model string) server {
	process := exec.Command(command, "serve", model, "-addr", "127.0.0.1:0", "-name", name)
	process.Env = append(os.Environ(), "LINATTN_API_KEY="+key)
	stderr, err := process.StderrPipe()
	require.NoError(t, err)
	launch(t, process)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if match := addressInLog.FindStringSubmatch(lines.Text()); match != nil {
			go io.Copy(io.Discard, stderr)
			return server{address: match[1], process: process.Process}
		}
		t.Log(lines.Text())
	}
	require.FailNow(t, "the server has ended")
	return server{}
}

// randomModel returns the folder of a tiny hybrid, which gives valid JSON or calls only where it is held to them.
func randomModel(t *testing.T, template string) string {
	return folder.CopyOf(t, "../../cmd/linattn/testdata/chat").Write("chat_template.jinja", template).Dir
}

func urlOf(address string) string { return "http://" + address + "/v1" }

// clientOf makes no second attempts, which would hide failures.
func clientOf(address string) *openai.Client {
	client := openai.NewClient(option.WithBaseURL(urlOf(address)), option.WithAPIKey(key), option.WithMaxRetries(0))
	return &client
}

// question returns a chat with a short answer.
func question(text string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model:               name,
		Messages:            []openai.ChatCompletionMessageParamUnion{openai.UserMessage(text)},
		MaxCompletionTokens: openai.Int(12),
	}
}
