package openai

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/linattn/linattn/engine"
	"github.com/linattn/linattn/internal/toolcall"
	"github.com/linattn/linattn/tokenizer"
)

// A chatChoice is the [choice] of a chat.
type chatChoice struct {
	index  int
	tokens *contentTokens
	parser *toolcall.Parser // nil if no tool may be called

	// These hold what has not been sent.
	thinking, content strings.Builder
	calls             []outputCall

	isOpened  bool // the chunk with the role has been sent
	callCount int
	end       engine.End
}

type outputCall struct {
	Index    *int   `json:"index,omitempty"` // only in a stream
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type outputMessage struct {
	Role      string       `json:"role"`
	Content   *string      `json:"content"`
	Refusal   *string      `json:"refusal"`
	Thinking  string       `json:"reasoning_content,omitempty"`
	ToolCalls []outputCall `json:"tool_calls,omitempty"`
}

type delta struct {
	Role      string       `json:"role,omitempty"`
	Content   string       `json:"content,omitempty"`
	Thinking  string       `json:"reasoning_content,omitempty"`
	ToolCalls []outputCall `json:"tool_calls,omitempty"`
}

// A chatElement has a message if it is a whole answer, and a delta if it is a chunk.
type chatElement struct {
	Index        int            `json:"index"`
	Message      *outputMessage `json:"message,omitempty"`
	Delta        *delta         `json:"delta,omitempty"`
	LogProbs     *chatLogProbs  `json:"logprobs"`
	FinishReason *string        `json:"finish_reason"`
}

type chatLogProbs struct {
	Content []drawnToken `json:"content"`
	Refusal []drawnToken `json:"refusal"`
}

func newChatChoice(index int, tokens *contentTokens, offer *toolcall.Offer) *chatChoice {
	c := &chatChoice{index: index, tokens: tokens}
	if offer != nil {
		c.parser = offer.NewParser()
	}
	return c
}

func (c *chatChoice) add(event engine.Event) {
	c.tokens.add(event)
	c.end = event.End
	if c.parser == nil {
		c.keep(toolcall.Part{Thinking: event.Thinking, Content: event.Content})
		return
	}
	c.keep(c.parser.Add(tokenizer.AnswerText{Thinking: event.Thinking, Content: event.Content}))
	if c.end != 0 {
		c.keep(c.parser.Flush())
	}
}

func (c *chatChoice) keep(part toolcall.Part) {
	c.thinking.WriteString(part.Thinking)
	c.content.WriteString(part.Content)
	for _, call := range part.Calls {
		// The templates of models that write their own ids expect to get them back.
		output := outputCall{ID: cmp.Or(call.ID, "call_"+rand.Text()), Type: "function"}
		output.Function.Name = call.Function.Name
		output.Function.Arguments = string(call.Function.Arguments)
		c.calls = append(c.calls, output)
		c.callCount++
	}
}

// chunks gives the role, each kind of text, each call and the end a chunk of its own, as OpenAI does. Its clients
// take a chunk of another kind to mean that the content, or a call, is complete.
func (c *chatChoice) chunks() []any {
	var elements []any
	send := func(d delta, logProbs *chatLogProbs, reason *string) {
		elements = append(elements, chatElement{Index: c.index, Delta: &d, LogProbs: logProbs, FinishReason: reason})
	}
	if !c.isOpened {
		c.isOpened = true
		send(delta{Role: "assistant"}, nil, nil)
	}
	if c.thinking.Len() > 0 {
		send(delta{Thinking: c.thinking.String()}, nil, nil)
	}
	if c.content.Len() > 0 {
		send(delta{Content: c.content.String()}, c.takeLogProbs(), nil)
	}
	for i, call := range c.calls {
		call.Index = new(c.callCount - len(c.calls) + i)
		send(delta{ToolCalls: []outputCall{call}}, c.takeLogProbs(), nil)
	}
	if c.end != 0 {
		send(delta{}, c.takeLogProbs(), c.finishReason())
	}
	c.thinking.Reset()
	c.content.Reset()
	c.calls = nil
	return elements
}

func (c *chatChoice) whole() any {
	message := &outputMessage{Role: "assistant", Thinking: c.thinking.String(), ToolCalls: c.calls}
	if c.content.Len() > 0 || len(c.calls) == 0 {
		message.Content = new(c.content.String())
	}
	return chatElement{Index: c.index, Message: message, LogProbs: c.takeLogProbs(), FinishReason: c.finishReason()}
}

func (c *chatChoice) thinkingTokens() int { return c.tokens.before }

func (c *chatChoice) takeLogProbs() *chatLogProbs {
	tokens := c.tokens.take()
	if tokens == nil {
		return nil
	}
	return &chatLogProbs{Content: tokens}
}

func (c *chatChoice) finishReason() *string {
	if c.callCount > 0 && c.end != engine.AtLimit {
		return new("tool_calls")
	}
	return new(finishReason(c.end))
}
