// Package conversation answers one prompt after another with a language model, and keeps the model's
// state between them, in memory and in a file. docs/generate.md describes that file.
package conversation

import (
	"errors"
	"fmt"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// A Speaker is a model with the settings that it answers by.
type Speaker struct {
	Model     *model.Model
	Tokenizer *tokenizer.Tokenizer
	Sampling  model.Sampling
	Limit     int            // the most tokens in an answer
	Variables map[string]any // for the chat template
}

// A Conversation is a transcript, and the state of a model that has read it.
type Conversation struct {
	speaker    Speaker
	transcript Transcript
	states     *model.States

	// The kept slot has seen the start of the transcript's tokens, and is what a file holds. A turn leaves
	// it alone and fills the next slot, and the two change places once the turn has succeeded.
	keptSlot, nextSlot int

	// rawTurnStarts has the number of tokens before each turn of a raw conversation, since it was resumed.
	rawTurnStarts []int
}

// A chat's answer is generated in answerSlot, which is a fork of the next slot.
const (
	answerSlot = 2
	slotCount  = 3
)

// Resume continues from a record, which may be that of a conversation that has not begun.
func Resume(speaker Speaker, record Record) (*Conversation, error) {
	c := &Conversation{
		speaker:    speaker,
		transcript: record.Transcript,
		states:     speaker.Model.NewStates(slotCount),
		keptSlot:   0,
		nextSlot:   1,
	}
	if err := record.restore(c.states, c.keptSlot); err != nil {
		return nil, err
	}
	if seen := c.states.Len(c.keptSlot); seen > len(record.Tokens) {
		return nil, fmt.Errorf("its state has seen %d tokens, but it lists only %d", seen, len(record.Tokens))
	}
	return c, nil
}

// Undo takes back the last prompt and its answer.
func (c *Conversation) Undo() error {
	if c.transcript.Raw {
		return c.undoRawTurn()
	}
	messages := c.transcript.Messages
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Role == "user" {
			return c.rewind(messages[:i], nil)
		}
	}
	return errors.New("there is no turn to undo")
}

func (c *Conversation) undoRawTurn() error {
	last := len(c.rawTurnStarts) - 1
	if last < 0 {
		return errors.New("there is no turn to undo: a raw conversation knows only the turns of this run")
	}
	start := c.rawTurnStarts[last]
	c.rawTurnStarts = c.rawTurnStarts[:last]
	return c.rewind(nil, c.transcript.Tokens[:start])
}

// Clear takes back every turn, and keeps the system message.
func (c *Conversation) Clear() error {
	var kept Messages
	if c.transcript.System() != "" {
		kept = c.transcript.Messages[:1]
	}
	c.rawTurnStarts = nil
	return c.rewind(kept, nil)
}

// rewind goes back to an earlier transcript. A state cannot go back, so the next turn reads all of that again.
func (c *Conversation) rewind(messages Messages, tokens []int) error {
	c.transcript.Messages = messages
	c.transcript.Tokens = append([]int{}, tokens...) // A file has a list here even if that is empty.
	return c.states.Free(c.keptSlot)
}
