package tokenizer

import "encoding/json"

// A Message is one turn of a chat. Its JSON is that of a message in transformers and in OpenAI's API.
type Message struct {
	_       struct{}
	Role    string `json:"role"` // "system", "user", "assistant", or "tool" for a tool's result
	Content string `json:"content"`

	// Thinking is what the assistant wrote before its answer, without the tags around it.
	Thinking string `json:"reasoning_content,omitempty"`

	// ToolCalls are the calls with which the assistant's turn ends.
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`

	// Name and ToolCallID say which tool gave a result, and for which call. Some templates need them.
	Name       string `json:"name,omitempty"`
	ToolCallID string `json:"tool_call_id,omitempty"`
}

// A ToolCall is the assistant's request that the program run a tool.
type ToolCall struct {
	_        struct{}
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"` // "function", which is also the default
	Function FunctionCall `json:"function"`
}

// A FunctionCall names a tool and gives its arguments.
type FunctionCall struct {
	_    struct{}
	Name string `json:"name"`

	// Arguments is a JSON object, as in transformers, or a JSON string that holds one, as in OpenAI's API.
	// The template sees the object either way, with its keys in their order.
	Arguments json.RawMessage `json:"arguments,omitempty"`
}
