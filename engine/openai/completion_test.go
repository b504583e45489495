package openai

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/puppet"
)

func TestFormOfACompletion(t *testing.T) {
	f := saying(t, "<think>", "é!")
	assert.JSONEq(t, `{"object": "text_completion", "model": "linattn",
		"choices": [{"index": 0, "text": "<think>é!", "logprobs": null, "finish_reason": "stop"}],
		"usage": {"prompt_tokens": 2, "completion_tokens": 2, "total_tokens": 4,
			"prompt_tokens_details": {"cached_tokens": 0}, "completion_tokens_details": {"reasoning_tokens": 0}}}`,
		steady(f.post(completionPath, `{"prompt": "Hi"}`).text))
	assert.Equal(t, 16, f.whole(completionPath, `"prompt": "Hi", "logit_bias": {"97": 100}`).Usage.Completion)
}

func TestKindsOfPrompt(t *testing.T) {
	f := saying(t, " so", " it is")
	for prompt, want := range map[string][]string{
		`"a"`:              {"a so", "a so"},
		`["a", "b"]`:       {"a so", "a so", "b so", "b so"},
		`[97, 98]`:         {"ab so", "ab so"},
		`[[97], [98, 99]]`: {"a so", "a so", "bc so", "bc so"},
	} {
		var got []string
		for _, o := range f.outcomes(completionPath, `"echo": true, "n": 2, "stop": " it", "prompt": `+prompt) {
			got = append(got, o.content)
		}
		assert.Equal(t, want, got)
	}
	assert.Equal(t, 3, f.whole(completionPath, `"n": 2, "prompt": ["a", "bc"]`).Usage.Prompt)
	assert.Equal(t, 1, f.whole(completionPath, `"prompt": "<|im_start|>"`).Usage.Prompt, "special tokens count here")
}

func TestLogProbsOfACompletion(t *testing.T) {
	f := saying(t, "éé", " so")
	var response struct {
		Choices []struct {
			LogProbs struct {
				Tokens   []string
				LogProbs []float64            `json:"token_logprobs"`
				Top      []map[string]float64 `json:"top_logprobs"`
				Offsets  []int                `json:"text_offset"`
			}
		}
	}
	text := f.post(completionPath, `{"prompt": "ü:", "logprobs": 2}`).text
	require.NoError(t, json.Unmarshal([]byte(text), &response))
	got := response.Choices[0].LogProbs
	assert.Equal(t, []string{"éé", " so"}, got.Tokens)
	assert.Equal(t, []int{2, 4}, got.Offsets)
	assert.InDeltaSlice(t, []float64{0, 0}, got.LogProbs, 1e-5)
	assert.Len(t, got.Top[1], 2)
	assert.Contains(t, got.Top[1], " so")
}

func TestAModelWithoutATemplateOnlyCompletes(t *testing.T) {
	f := start(t, puppet.Folder(t, "", "Hi"), setup{})
	assert.Equal(t, "Hi", f.whole(completionPath, `"prompt": "a"`).Choices[0].Text)
	assert.Contains(t, f.requireRefused(f.post(chatPath, object(hello)), http.StatusBadRequest).Message, completionPath)
}
