package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/tokenizer"
	"github.com/linattn/linattn/train"
)

// readChat reads a record that has messages.
func (r *reader) readChat(record object) error {
	messages, err := takeMessages(record, "messages")
	if err != nil {
		return err
	}
	return r.addChat(messages, record)
}

// readChatCompletion reads a record whose prompt and completion are lists of messages.
func (r *reader) readChatCompletion(record object) error {
	prompt, err := takeMessages(record, "prompt")
	if err != nil {
		return err
	}
	completion, err := takeMessages(record, "completion")
	if err != nil {
		return err
	}
	for i := range prompt {
		prompt[i].isLearned = false
	}
	return r.addChat(append(prompt, completion...), record)
}

// addChat adds a chat, with the tools and the template's variables that its record has.
func (r *reader) addChat(messages []message, record object) error {
	if !r.Tokenizer.HasChatTemplate() {
		return errors.New(`it is a chat, and the model has no chat template; ` +
			`give strings as "prompt" and "completion", or as "text"`)
	}
	if !slices.ContainsFunc(messages, func(m message) bool { return m.isLearned }) {
		return errors.New("it has no answer of the assistant's to learn")
	}
	c := chat{}
	for _, m := range messages {
		c.messages = append(c.messages, m.Message)
	}
	if err := c.takeOptions(record); err != nil {
		return err
	}

	tokens, predicted, err := r.Tokenizer.EncodeAnswers(c.messages, c.options)
	if err != nil {
		return err
	}
	if err := r.checkNothingIsDropped(c, tokens); err != nil {
		return err
	}
	if err := unmarkUnlearned(predicted, messages); err != nil {
		return err
	}
	r.set.Chats++
	return r.add(train.Example{Tokens: tokens, Predicted: predicted})
}

// A chat is all that a template is given.
type chat struct {
	messages []tokenizer.Message
	options  tokenizer.ChatOptions
}

func (c *chat) takeOptions(record object) error {
	c.options.NoGenerationPrompt = true
	if record.isString("tools") { // A table has no column for objects of varied keys, so it keeps their JSON as text.
		var text string
		record.take("tools", &text, "a string") // It is one.
		record["tools"] = json.RawMessage(text)
	}
	var tools []json.RawMessage
	var variables map[string]json.RawMessage
	err := errors.Join(
		record.take("tools", &tools, "a list of JSON Schemas"),
		record.take("chat_template_kwargs", &variables, "an object"),
	)
	if len(tools) > 0 {
		c.options.Tools = tools
	}
	c.options.UserVariables = map[string]any{}
	for name, value := range variables {
		c.options.UserVariables[name] = value
	}
	return err
}

// unmarkUnlearned takes the answers that are only context out of the predicted tokens. Each answer is one run of those.
func unmarkUnlearned(predicted []bool, messages []message) error {
	answers := slices.DeleteFunc(slices.Clone(messages), func(m message) bool { return m.Role != assistant })
	if !slices.ContainsFunc(answers, func(m message) bool { return !m.isLearned }) {
		return nil
	}
	var runs int
	var wasInAnswer bool
	for i, isInAnswer := range predicted {
		if isInAnswer && !wasInAnswer {
			runs++
		}
		wasInAnswer = isInAnswer
		predicted[i] = isInAnswer && runs <= len(answers) && answers[runs-1].isLearned
	}
	if runs != len(answers) {
		return errors.New("the chat template joins its answers, so those to learn cannot be told from the others")
	}
	return nil
}

// checkNothingIsDropped looks for the parts of a chat that its template passes over in silence, as many do
// with tools. Such a part can change while the tokens stay the same.
func (r *reader) checkNothingIsDropped(c chat, tokens []int) error {
	givesSameTokens := func(other chat) bool {
		otherTokens, err := r.Tokenizer.EncodeChat(other.messages, other.options)
		return err == nil && slices.Equal(tokens, otherTokens)
	}
	isDropped := func(change func(*tokenizer.Message) (isChanged bool)) bool {
		other := chat{messages: slices.Clone(c.messages), options: c.options}
		var isChanged bool
		for i := range other.messages {
			isChanged = change(&other.messages[i]) || isChanged
		}
		return isChanged && givesSameTokens(other)
	}
	const dropped = "the model's chat template leaves out "

	withoutTools := c
	withoutTools.options.Tools = nil
	if c.options.Tools != nil && givesSameTokens(withoutTools) {
		return errors.New(dropped + `"tools"; describe them in a message, or use another model`)
	}
	if isDropped(removeCalls) {
		return errors.New(dropped + `"tool_calls"; write them in the content, or use another model`)
	}
	for _, role := range []string{"system", "developer", "tool"} {
		if isDropped(rewrite(role)) {
			return fmt.Errorf(dropped+"messages of the role %q; give them another role", role)
		}
	}

	// Many templates keep the thinking of only the last answers, so it is the first that tells.
	var hasRemoved bool
	removeFirstThinking := func(m *tokenizer.Message) bool {
		hasRemoved = hasRemoved || removeThinking(m)
		return hasRemoved
	}
	if isDropped(removeFirstThinking) {
		r.note(dropped + "the thinking of an answer")
	}
	return nil
}

func removeCalls(m *tokenizer.Message) (isChanged bool) {
	isChanged = len(m.ToolCalls) > 0
	m.ToolCalls = nil
	return isChanged
}

// removeThinking also finds thinking at the start of the content, where many data sets have it.
func removeThinking(m *tokenizer.Message) (isChanged bool) {
	if _, answer, hasTag := strings.Cut(m.Content, "</think>"); hasTag && m.Role == assistant {
		m.Content = strings.TrimLeft(answer, "\n")
		isChanged = true
	}
	isChanged = isChanged || m.Thinking != ""
	m.Thinking = ""
	return isChanged
}

func rewrite(role string) func(*tokenizer.Message) bool {
	return func(m *tokenizer.Message) bool {
		if m.Role == role {
			m.Content += "and more"
		}
		return m.Role == role
	}
}
