package openai

import (
	"encoding/json"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/checkpoint/untrusted"
	"github.com/linattn/linattn/tokenizer"
)

// defaultCompletionTokens is the protocol's default for /v1/completions.
const defaultCompletionTokens = 16

// readCompletion is the [jobReader] of /v1/completions.
func (h *handler) readCompletion(p *parameters, j *job) error {
	j.idPrefix = "cmpl-"
	j.object = "text_completion"
	j.chunkObject = j.object
	j.settings.Raw = true
	j.settings.MaxTokens = defaultCompletionTokens
	takeWithin(p, "max_tokens", &j.settings.MaxTokens, 1, math.MaxInt)
	j.settings.LogProbs = takeWithin(p, "logprobs", &j.settings.TopLogProbs, 0, mostTopLogProbs)
	p.takeOnly("best_of", float64(j.n))
	p.takeOnly("suffix", "")

	var echoes bool
	p.take("echo", &echoes)
	if echoes && j.settings.LogProbs {
		p.fail(unsupported("echo", "the log-probabilities of a prompt are not supported"))
	}
	var given json.RawMessage
	if !p.take("prompt", &given) {
		p.fail(invalid("prompt", "it is missing"))
	}
	if err := p.finish(); err != nil {
		return err
	}

	texts, err := h.readPrompts(given, j)
	if echoes {
		for _, text := range texts {
			j.bytes += j.n * len(text)
		}
	}
	j.newChoice = func(index int) choice {
		prompt := texts[index/j.n]
		c := &textChoice{index: index, tokens: newContentTokens(h.tokenizer, j)}
		c.offset = utf8.RuneCountInString(prompt)
		if echoes {
			c.text.WriteString(prompt)
		}
		return c
	}
	return err
}

// readPrompts sets a job's prompts, and returns their texts. A prompt is a string or a list of ids, and there may
// be a list of either.
//
// Special tokens count in a string, as they do among ids: the client writes all of the prompt, including its structure.
func (h *handler) readPrompts(given json.RawMessage, j *job) (texts []string, err error) {
	var ids []int
	switch {
	case json.Unmarshal(given, (*oneOrMore[string])(&texts)) == nil:
		j.prompts = make([][]int, len(texts))
	case json.Unmarshal(given, &ids) == nil:
		texts = nil
		j.prompts = [][]int{ids}
	case json.Unmarshal(given, &j.prompts) == nil:
		texts = nil
	default:
		return nil, invalid("prompt", "want a string, a list of token ids, or a list of either")
	}
	if count := len(j.prompts) * j.n; count == 0 || count > mostChoices {
		return nil, invalid("prompt", "the prompts times n are %d, want 1 to %d", count, mostChoices)
	}

	if texts == nil {
		return decodeAll(h.tokenizer, j.prompts)
	}
	for i, text := range texts {
		j.prompts[i] = h.tokenizer.Encode(text)
	}
	return texts, nil
}

// mostDecodedBytes limits the text of prompts that come as ids, since the longest token could be repeated.
const mostDecodedBytes = 4 << 20

func decodeAll(t *tokenizer.Tokenizer, prompts [][]int) ([]string, error) {
	var texts []string
	var size int
	for _, ids := range prompts {
		for _, id := range ids {
			size += len(t.TokenBytes(id))
			if size > mostDecodedBytes {
				return nil, invalid("prompt", "its text is %w of %d bytes", untrusted.ErrLimit, mostDecodedBytes)
			}
		}
		text, err := t.Decode(ids)
		if err != nil {
			return nil, invalid("prompt", "%w", err)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// A textChoice is the [choice] of a completion.
type textChoice struct {
	index  int
	text   strings.Builder
	tokens *contentTokens
	offset int // the characters of the prompt and of the tokens that have been taken
	end    engine.End
}

type textElement struct {
	Index        int           `json:"index"`
	Text         string        `json:"text"`
	LogProbs     *textLogProbs `json:"logprobs"`
	FinishReason *string       `json:"finish_reason"`
}

type textLogProbs struct {
	Tokens   []string             `json:"tokens"`
	LogProbs []float64            `json:"token_logprobs"`
	Top      []map[string]float64 `json:"top_logprobs"`
	Offsets  []int                `json:"text_offset"`
}

func (c *textChoice) add(event engine.Event) {
	c.text.WriteString(event.Content)
	c.tokens.add(event)
	c.end = event.End
}

func (c *textChoice) chunks() []any {
	if c.text.Len() == 0 && c.end == 0 {
		return nil
	}
	return []any{c.whole()}
}

func (c *textChoice) whole() any {
	element := textElement{Index: c.index, Text: c.text.String(), LogProbs: c.takeLogProbs()}
	c.text.Reset()
	if c.end != 0 {
		element.FinishReason = new(finishReason(c.end))
	}
	return element
}

func (c *textChoice) thinkingTokens() int { return 0 }

func (c *textChoice) takeLogProbs() *textLogProbs {
	tokens := c.tokens.take()
	if tokens == nil {
		return nil
	}
	lists := &textLogProbs{Tokens: []string{}, LogProbs: []float64{}, Top: []map[string]float64{}, Offsets: []int{}}
	for _, token := range tokens {
		top := map[string]float64{token.Token: token.LogProb}
		for _, other := range token.Top {
			if _, isListed := top[other.Token]; !isListed { // Two tokens may have one text.
				top[other.Token] = other.LogProb
			}
		}
		lists.Tokens = append(lists.Tokens, token.Token)
		lists.LogProbs = append(lists.LogProbs, token.LogProb)
		lists.Top = append(lists.Top, top)
		lists.Offsets = append(lists.Offsets, c.offset)
		for _, b := range token.Bytes {
			if utf8.RuneStart(byte(b)) {
				c.offset++
			}
		}
	}
	return lists
}
