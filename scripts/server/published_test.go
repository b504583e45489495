package server_test

import (
	"cmp"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const published = "HuggingFaceTB/SmolLM2-135M-Instruct"

func skipUnlessServed(t *testing.T) {
	if !*publishedFlag {
		t.Skip("this downloads 270 MB, so it needs -published")
	}
	endpoint := cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	client := http.Client{Timeout: 5 * time.Minute}
	response, err := client.Head(endpoint + "/" + published + "/resolve/main/model.safetensors")
	if err != nil {
		t.Skipf("SKIPPED the published weights: the hub cannot be reached: %v", err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Skipf("SKIPPED the published weights: the hub answers %s", response.Status)
	}
}

func TestEightRequestsAtOnceGetTheAnswersThatTheyGetAlone(t *testing.T) {
	skipUnlessServed(t)
	s := serve(t, published)
	client := clientOf(s.address)
	questions := []string{
		"Why is the sky blue?",
		"Write a haiku about rain.",
		"What is 12 times 12? Explain.",
		"Translate into French: The cat sleeps on the warm roof.",
		"Write a Go function that reverses a string.",
		"Repeat this: The quick brown fox jumps over the lazy dog, and then it runs back into the dark forest.",
		"Name three rivers, and say where each one ends.",
		"Who wrote Hamlet, and what is it about?",
	}
	ask := func(i int, salt string) string {
		chat := question(questions[i])
		chat.MaxCompletionTokens = openai.Int(32)
		if i%2 == 1 {
			chat.Temperature = openai.Float(0.8)
			chat.Seed = openai.Int(int64(i))
		}
		answer, err := client.Chat.Completions.New(t.Context(), chat, option.WithJSONSet("cache_salt", salt))
		if !assert.NoError(t, err) {
			return ""
		}
		return answer.Choices[0].Message.Content
	}

	var alone []string
	for i, text := range questions {
		alone = append(alone, ask(i, text)) // A salt of its own gives each a cold cache.
		require.NotEmpty(t, alone[i])
	}
	batchesAlone := s.metric(t, "batches_total")

	together := make([]string, len(questions))
	var group sync.WaitGroup
	for i := range questions {
		group.Go(func() { together[i] = ask(i, "together") })
	}
	group.Wait()
	assert.Equal(t, alone, together)
	batchesTogether := s.metric(t, "batches_total") - batchesAlone
	assert.Less(t, batchesTogether, batchesAlone/2, "the requests did not run together")
	t.Logf("They took %d batches alone, and %d together: %q", batchesAlone, batchesTogether, together)
}
