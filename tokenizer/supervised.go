package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

// EncodeAnswers encodes a whole chat for training. The ids are those of [Tokenizer.EncodeChat] with
// NoGenerationPrompt, and isAnswer says of each whether the model writes it.
//
// That holds for each of the assistant's messages, from where a prompt for it would end up to its closing token.
// So it covers the content, the tool calls, and as much of the thinking as the template keeps. The template needs
// no generation tags. If it does not show where an answer starts or ends, that is an error.
func (t *Tokenizer) EncodeAnswers(messages []Message, opt ChatOptions) (ids []int, isAnswer []bool, err error) {
	if opt.ContinueFinalMessage {
		return nil, nil, errors.New("tokenizer: EncodeAnswers needs a whole chat, and cannot continue a message")
	}
	opt.NoGenerationPrompt = true
	text, err := t.render(messages, opt)
	if err != nil {
		return nil, nil, fmt.Errorf("tokenizer: %w", err)
	}
	answers, err := t.locateAnswers(text, messages, opt)
	if err != nil {
		return nil, nil, fmt.Errorf("tokenizer: %w", err)
	}

	whole := t.quote(text)
	ids = t.encode(whole)
	return ids, t.markAnswers(whole, ids, answers), nil
}

// markAnswers says of each of a chat's ids whether it holds any part of an answer.
//
// To count the ids up to an offset, it encodes the text again from an anchor, which is a place where an id is known
// to start. Each closing token becomes the next anchor, which keeps the time in proportion to the chat's length.
func (t *Tokenizer) markAnswers(chat passage, ids []int, answers []answerPlace) []bool {
	isAnswer := make([]bool, len(ids))
	var anchorOffset int // in the text
	var anchorIndex int  // in the ids
	for _, answer := range answers {
		rest := ids[anchorIndex:]
		upToStart := t.encode(chat.slice(anchorOffset, answer.start))
		upToEnd := t.encode(chat.slice(anchorOffset, answer.end))

		first := commonLength(upToStart, rest)
		end := commonLength(upToEnd, rest)
		endsInsideToken := end < len(upToEnd) && end < len(rest)
		if endsInsideToken {
			end++
		}
		for i := first; i < end; i++ {
			isAnswer[anchorIndex+i] = true
		}

		hasClosingToken := answer.closing < answer.end
		endsWithSpecial := end > 0 && slices.Equal(upToEnd, rest[:end]) && t.IsSpecial(rest[end-1])
		if hasClosingToken && endsWithSpecial {
			anchorOffset = answer.closing
			anchorIndex += end - 1
		}
	}
	return isAnswer
}

// commonLength returns how many elements a and b start with alike.
func commonLength[T comparable](a, b []T) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
