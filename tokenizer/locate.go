package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/jinja"
)

// An answerPlace says where an answer lies in a rendered chat, in bytes.
type answerPlace struct {
	start, end int
	closing    int // where its closing token starts, or end if it has none
}

// An answerLocator goes through a rendered chat. The spans show where each message's own words are. An answer
// also takes in some of the template's text on either side, such as the tags around a tool call.
type answerLocator struct {
	tokenizer *Tokenizer
	messages  []Message
	opt       ChatOptions
	text      string
	spans     []jinja.Span // those that are still ahead
	done      int          // the offset up to which the text has been accounted for

	generationPrompt *promptEnding
	endings          map[string]*promptEnding // by the role of the prompt's last message
}

func (t *Tokenizer) locateAnswers(text jinja.Text, messages []Message, opt ChatOptions) ([]answerPlace, error) {
	opt.NoGenerationPrompt = false
	l := &answerLocator{
		tokenizer: t,
		messages:  messages,
		opt:       opt,
		text:      text.String(),
		spans:     text.Spans(),

		generationPrompt: t.generationPrompt(opt),
		endings:          map[string]*promptEnding{},
	}
	var places []answerPlace
	for i, message := range messages {
		if message.Role != "assistant" {
			continue
		}
		place, err := l.locate(i)
		if err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		places = append(places, place)
	}
	return places, nil
}

func (l *answerLocator) locate(index int) (answerPlace, error) {
	for len(l.spans) > 0 && l.spans[0].Source < sourceOf(index) {
		l.passSpan()
	}
	length, found := l.findOpening(index)
	if !found {
		return answerPlace{}, errors.New("the chat template does not show where this answer starts")
	}
	l.done += length
	start := l.done

	// The first closing token counts, since a model stops there. A tool's result may repeat the call after it.
	place, found := l.findClosingToken()
	for !found && len(l.spans) > 0 && l.spans[0].Source == sourceOf(index) {
		l.passSpan()
		place, found = l.findClosingToken()
	}
	if !found {
		place, found = l.findClosingText(l.messages[index])
	}
	if !found {
		return answerPlace{}, errors.New("the chat template does not show where this answer ends")
	}
	place.start = start
	l.done = place.end
	return place, nil
}

func (l *answerLocator) passSpan() {
	l.done = l.spans[0].End
	l.spans = l.spans[1:]
}

// gap returns the template's own text up to the next span.
func (l *answerLocator) gap() string {
	if len(l.spans) == 0 {
		return l.text[l.done:]
	}
	return l.text[l.done:l.spans[0].Start]
}

// findOpening returns how much of the gap a prompt for the answer at index would hold.
func (l *answerLocator) findOpening(index int) (length int, found bool) {
	if index > 0 && l.messages[index-1].Role != "assistant" {
		if length, found := l.endingBefore(index).findIn(l.gap()); found {
			return length, true
		}
	}
	// The template has left out the message before this one, or refuses a chat that ends with it.
	return l.generationPrompt.findIn(l.gap())
}

// endingBefore returns how a prompt for the answer at index would end. That depends only on who spoke last.
func (l *answerLocator) endingBefore(index int) *promptEnding {
	role := l.messages[index-1].Role
	if _, found := l.endings[role]; !found {
		before := slices.Clone(l.messages[:index])
		before[index-1].Content = trialQuestion.Content // An empty message would leave no span.
		l.endings[role] = l.tokenizer.endingOf(before, l.opt)
	}
	return l.endings[role]
}

// findClosingToken returns the place of the first closing token in the gap.
func (l *answerLocator) findClosingToken() (place answerPlace, found bool) {
	t := l.tokenizer
	for _, id := range slices.Concat(t.answerClosing().tokens, t.endTokens) {
		token := strings.TrimLeft(string(t.TokenBytes(id)), " ") // A normalizer may have added the space.
		offset := strings.Index(l.gap(), token)
		if offset < 0 {
			continue
		}
		start := l.done + offset
		if !found || start < place.closing {
			place = answerPlace{closing: start, end: start + len(token)}
			found = true
		}
	}
	return place, found
}

// findClosingText is for a template that closes an answer with ordinary text, or with nothing.
func (l *answerLocator) findClosingText(answer Message) (place answerPlace, found bool) {
	// Without a closing token, nothing shows where the template's text around a tool call ends.
	if len(answer.ToolCalls) > 0 && l.tokenizer.chat.mentions("tool_calls") {
		return answerPlace{}, false
	}
	closing := l.tokenizer.answerClosing().text
	before, _, found := strings.Cut(l.gap(), closing)
	if !found || strings.TrimSpace(before) != "" {
		return answerPlace{}, false
	}
	end := l.done + len(before) + len(closing)
	return answerPlace{closing: end, end: end}, true
}
