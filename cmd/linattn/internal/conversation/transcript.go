package conversation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/linattn/linattn/tokenizer"
)

// A Transcript is all of a conversation but the model's state.
type Transcript struct {
	Precision string `json:"precision"`
	Raw       bool   `json:"raw"` // prompts and answers are one text, with no chat template

	// Tokenizer is the digest of the tokenizer of a raw conversation, whose ids mean nothing to another.
	// A chat needs none, since its messages are encoded again in each turn.
	Tokenizer string `json:"tokenizer,omitempty"`

	// Messages are the turns of a chat. A raw conversation has none.
	Messages Messages `json:"messages,omitempty"`

	// Tokens are the ids of a chat up to its last answer, or those of a whole raw conversation.
	Tokens IDs `json:"tokens"`
}

// System returns the chat's system message, or "" if it has none.
func (t Transcript) System() string {
	if len(t.Messages) == 0 || t.Messages[0].Role != "system" {
		return ""
	}
	return t.Messages[0].Content
}

const maxMessages = 100_000

// Messages are the turns of a chat.
type Messages []tokenizer.Message

// UnmarshalJSON reads one message at a time, so that it can refuse a flood of them before that fills the memory.
// It takes only the fields that a conversation writes.
func (m *Messages) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if opening, _ := decoder.Token(); opening != json.Delim('[') && opening != nil {
		return errors.New("its messages are not a list")
	}
	*m = nil
	for decoder.More() {
		if len(*m) == maxMessages {
			return fmt.Errorf("it has more than %d messages", maxMessages)
		}
		var stored struct {
			Role     string `json:"role"`
			Content  string `json:"content"`
			Thinking string `json:"reasoning_content"`
		}
		if err := decoder.Decode(&stored); err != nil {
			return err
		}
		*m = append(*m, tokenizer.Message{Role: stored.Role, Content: stored.Content, Thinking: stored.Thinking})
	}
	return nil
}

// IDs are the ids of some tokens.
type IDs []int

// UnmarshalJSON allocates the list once, and stops at the first element that is no id. On a long list,
// encoding/json would take several times the memory and the time.
func (ids *IDs) UnmarshalJSON(data []byte) error {
	list := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimPrefix(data, []byte("[")), []byte("]")))
	if len(list) == 0 || string(data) == "null" {
		return nil
	}
	comma := []byte(",")
	*ids = make(IDs, 0, bytes.Count(list, comma)+1)
	for element := range bytes.SplitSeq(list, comma) {
		id, err := strconv.Atoi(string(bytes.TrimSpace(element)))
		if err != nil || id < 0 {
			return fmt.Errorf("its tokens hold %.20q, want only ids", element)
		}
		*ids = append(*ids, id)
	}
	return nil
}
