package openai

import "slices"

type usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`

	PromptDetails struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// usage counts each prompt once. Its cached tokens are those that none of its answers had to read.
func (r *run) usage() usage {
	var u usage
	for answers := range slices.Chunk(r.answers, r.n) {
		cached := answers[0].usage.CachedTokens
		for _, a := range answers {
			cached = min(cached, a.usage.CachedTokens)
			u.CompletionTokens += a.usage.AnswerTokens
			u.CompletionDetails.ReasoningTokens += a.choice.thinkingTokens()
		}
		u.PromptTokens += answers[0].usage.PromptTokens
		u.PromptDetails.CachedTokens += cached
	}
	u.TotalTokens = u.PromptTokens + u.CompletionTokens
	return u
}
