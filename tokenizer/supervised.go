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
	isAnswer = make([]bool, len(ids))

	// To count the ids up to an offset, the text is encoded again from a place where it is known to be cut.
	// Each closing token is such a place, which keeps the time in proportion to the chat's length.
	anchorOffset, anchorIndex := 0, 0
	for _, answer := range answers {
		rest := ids[anchorIndex:]
		before := t.encode(whole.slice(anchorOffset, answer.start))
		through := t.encode(whole.slice(anchorOffset, answer.end))
		first := commonLength(before, rest) // A token that the answer's first character is part of counts.
		end := commonLength(through, rest)
		if end < len(through) && end < len(rest) {
			end++ // So does one that its last character is part of.
		}
		for i := first; i < end; i++ {
			isAnswer[anchorIndex+i] = true
		}
		isCutThere := end > 0 && slices.Equal(through, rest[:end]) && t.IsSpecial(rest[end-1])
		if answer.closing < answer.end && isCutThere {
			anchorOffset, anchorIndex = answer.closing, anchorIndex+end-1
		}
	}
	return ids, isAnswer, nil
}

// commonLength returns how many elements a and b start with alike.
func commonLength[T comparable](a, b []T) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
