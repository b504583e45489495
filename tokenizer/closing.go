package tokenizer

import (
	"slices"
	"strings"
)

// This file finds out how a template closes an answer, by rendering short chats with it.

var (
	trialQuestion = Message{Role: "user", Content: "Is it so?"}
	trialAnswer   = Message{Role: "assistant", Content: "Quite so.", Thinking: "Let me see."}
)

// maxFraming is the most bytes of a template's own text that are taken to open or to close a turn.
const maxFraming = 4096

// An answerClosing is what a template writes after an answer.
type answerClosing struct {
	text string // all that follows an answer that ends the chat

	// tokens has the special token that closes such an answer, and then the one that closes an earlier answer.
	// A template may lack either.
	tokens []int
}

func (t *Tokenizer) answerClosing() answerClosing {
	t.chat.findClosing.Do(func() { t.chat.closing = t.findAnswerClosing() })
	return t.chat.closing
}

// findAnswerClosing finds nothing if the template fails. EncodeChat is the one to report that.
func (t *Tokenizer) findAnswerClosing() (closing answerClosing) {
	opt := ChatOptions{NoGenerationPrompt: true}
	text, err := t.render([]Message{trialQuestion, trialAnswer}, opt)
	if err != nil {
		return closing
	}
	beforeContent, afterContent, _ := strings.Cut(text.String(), trialAnswer.Content)
	closing.text = afterContent

	// Some templates close each part of an answer with the same token. That one would end it after the thinking.
	_, afterThinking, _ := strings.Cut(beforeContent, trialAnswer.Thinking)
	inner := t.dividersIn(afterThinking)
	isInner := func(id int) bool { return slices.Contains(inner, id) }
	if tokens := slices.DeleteFunc(t.dividersIn(afterContent), isInner); len(tokens) > 0 {
		closing.tokens = append(closing.tokens, tokens[0])
	}

	text, err = t.render([]Message{trialQuestion, trialAnswer, trialQuestion}, opt)
	if err != nil {
		return closing
	}
	beforeQuestion, _, _ := strings.Cut(text.String(), trialQuestion.Content)
	_, afterAnswer, _ := strings.Cut(text.String(), trialAnswer.Content)
	between, _, _ := strings.Cut(afterAnswer, trialQuestion.Content)
	tokens := t.dividersIn(between)
	// A lone token between the answer and the next question closes nothing if it opens every question.
	opening := t.dividersIn(beforeQuestion[max(0, len(beforeQuestion)-maxFraming):])
	onlyOpens := len(tokens) == 1 && len(opening) > 0 && opening[len(opening)-1] == tokens[0]
	if len(tokens) > 0 && !onlyOpens && !isInner(tokens[0]) {
		closing.tokens = append(closing.tokens, tokens[0])
	}
	return closing
}

// dividersIn returns the special tokens near the start of a template's own text, without the tags of thinking.
func (t *Tokenizer) dividersIn(text string) []int {
	ids := t.EncodeContinuation(text[:min(len(text), maxFraming)])
	return slices.DeleteFunc(ids, func(id int) bool { return !t.dividesChat(id) })
}

// closingToken returns the special token with which a model ends its answer, or nothing.
func (t *Tokenizer) closingToken() []int {
	tokens := t.answerClosing().tokens
	return tokens[:min(1, len(tokens))]
}
