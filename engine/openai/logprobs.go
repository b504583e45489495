package openai

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/tokenizer"
)

const (
	mostTopLogProbs = 20

	// leastLogProb is what the protocol gives for a token that is all but impossible. JSON has no -Inf.
	leastLogProb = -9999
)

// A candidate is a token with its log-probability.
type candidate struct {
	Token   string  `json:"token"`
	LogProb float64 `json:"logprob"`
	Bytes   []int   `json:"bytes"`
}

// A drawnToken is a token of the answer, with the likeliest ones in its place.
type drawnToken struct {
	candidate
	Top []candidate `json:"top_logprobs"`
}

// contentTokens finds the tokens that spell an answer's content, which are the ones that get log-probabilities.
// The engine reports each token when it is drawn, but text only once it is known to be neither a tag nor a stop
// string. So a token waits here until its text has been released.
type contentTokens struct {
	tokenizer *tokenizer.Tokenizer
	describes bool // log-probabilities are wanted

	waiting    []engine.Event
	inThinking bool
	inContent  bool
	unclaimed  int // the bytes of released content that no token has been found for yet

	before int // the number of tokens before the content: the thinking and its tags
	found  []drawnToken
}

func newContentTokens(t *tokenizer.Tokenizer, j *job) *contentTokens {
	return &contentTokens{tokenizer: t, describes: j.settings.LogProbs, inContent: j.settings.Raw}
}

func (c *contentTokens) add(event engine.Event) {
	if event.Token != engine.NoToken {
		c.waiting = append(c.waiting, event)
	}
	c.inThinking = c.inThinking || event.Thinking != ""
	if !c.inContent {
		switch {
		case event.Content != "":
			c.inContent = true
			c.passOver(c.startOf(event.Content))
		case event.Thinking != "", event.End != 0 && c.inThinking:
			c.passOver(len(c.waiting))
		}
	}

	c.unclaimed += len(event.Content)
	isAllReleased := event.End != 0 && event.End != engine.AtStopString
	for len(c.waiting) > 0 && (c.unclaimed > 0 || isAllReleased) {
		c.claim(c.waiting[0])
		c.waiting = c.waiting[1:]
	}
}

func (c *contentTokens) passOver(count int) {
	c.before += count
	c.waiting = c.waiting[count:]
}

// startOf returns how many of the waiting tokens come before the first content, such as a closing tag.
func (c *contentTokens) startOf(content string) int {
	var text strings.Builder
	var ends []int
	for _, event := range c.waiting {
		text.Write(c.tokenizer.TokenBytes(event.Token))
		ends = append(ends, text.Len())
	}
	if strings.HasPrefix(text.String(), content) {
		return 0
	}
	for i, end := range ends {
		if strings.HasPrefix(text.String()[end:], content) {
			return i + 1
		}
	}
	return 0 // The content starts within a token, or with a byte that is no character.
}

func (c *contentTokens) claim(event engine.Event) {
	c.unclaimed -= len(c.tokenizer.TokenBytes(event.Token))
	if !c.describes {
		return
	}
	token := drawnToken{candidate: c.describe(event.Token, event.LogProb), Top: []candidate{}}
	for _, other := range event.Likeliest {
		token.Top = append(token.Top, c.describe(other.Token, other.LogProb))
	}
	c.found = append(c.found, token)
}

func (c *contentTokens) describe(id int, logProb float64) candidate {
	spelling := c.tokenizer.TokenBytes(id)
	described := candidate{Token: string(spelling), LogProb: max(logProb, leastLogProb)}
	for _, b := range spelling {
		described.Bytes = append(described.Bytes, int(b))
	}
	if !utf8.Valid(spelling) {
		// As U+FFFD, all the tokens that hold a part of a character would look alike.
		described.Token = ""
		for _, b := range spelling {
			described.Token += fmt.Sprintf(`\x%02x`, b)
		}
	}
	return described
}

// take returns the tokens that have been found since the last call. It returns nil only if none are wanted.
func (c *contentTokens) take() []drawnToken {
	if !c.describes {
		return nil
	}
	found := append([]drawnToken{}, c.found...)
	c.found = nil
	return found
}
