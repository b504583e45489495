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
func (t *Tokenizer) findAnswerClosing() answerClosing {
	text, err := t.render([]Message{trialQuestion, trialAnswer}, ChatOptions{NoGenerationPrompt: true})
	if err != nil {
		return answerClosing{}
	}
	beforeContent, afterContent, _ := strings.Cut(text.String(), trialAnswer.Content)
	closing := answerClosing{text: afterContent}

	// Some templates write one token after the thinking and again after the content. That token cannot be
	// the closing one, since a model would then stop before its content.
	_, afterThinking, _ := strings.Cut(beforeContent, trialAnswer.Thinking)
	inner := t.dividersIn(afterThinking)
	isInner := func(id int) bool { return slices.Contains(inner, id) }

	candidates := slices.DeleteFunc(t.dividersIn(afterContent), isInner)
	if len(candidates) > 0 {
		closing.tokens = append(closing.tokens, candidates[0])
	}
	earlier, found := t.tokenAfterEarlierAnswer()
	if found && !isInner(earlier) {
		closing.tokens = append(closing.tokens, earlier)
	}
	return closing
}

// tokenAfterEarlierAnswer returns the special token that closes an answer which another question follows.
func (t *Tokenizer) tokenAfterEarlierAnswer() (id int, found bool) {
	text, err := t.render([]Message{trialQuestion, trialAnswer, trialQuestion}, ChatOptions{NoGenerationPrompt: true})
	if err != nil {
		return 0, false
	}
	_, afterAnswer, _ := strings.Cut(text.String(), trialAnswer.Content)
	betweenTurns, _, _ := strings.Cut(afterAnswer, trialQuestion.Content)
	between := t.dividersIn(betweenTurns)
	if len(between) == 0 {
		return 0, false
	}

	// A lone token between the two turns closes nothing if it also opens the first question.
	beforeQuestion, _, _ := strings.Cut(text.String(), trialQuestion.Content)
	opening := t.dividersIn(beforeQuestion[max(0, len(beforeQuestion)-maxFraming):])
	opensQuestions := len(opening) > 0 && opening[len(opening)-1] == between[0]
	if len(between) == 1 && opensQuestions {
		return 0, false
	}
	return between[0], true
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
