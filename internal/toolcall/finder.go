package toolcall

import (
	"bytes"
	"iter"

	"github.com/linattn/linattn/tokenizer"
)

// A passage is a part of an answer's text. It is a section of calls if it has any.
type passage struct {
	text  []byte
	calls []tokenizer.ToolCall
}

// A finder divides a text into passages as it arrives.
type finder struct {
	offer *Offer
	held  []byte

	// trigger is what a section starts with. If it is empty, sections count only before any other text.
	trigger []byte
	isOver  bool // whether no more sections can come

	// retryAt is the length that held must reach before an unfinished section in it is read again. Waiting for it to
	// grow by a fixed share keeps the time linear.
	retryAt int
}

// add takes more text, and yields the passages that no later text can change. Their text is valid until the next call.
func (f *finder) add(text string, isLast bool) iter.Seq[passage] {
	f.held = append(f.held, text...)
	return func(yield func(passage) bool) {
		for len(f.held) > 0 && (isLast || len(f.held) >= f.retryAt) {
			length, calls := f.next(isLast)
			if length == 0 {
				return
			}
			found := passage{text: f.held[:length], calls: calls}
			f.held = f.held[length:]
			f.retryAt = 0
			if !yield(found) {
				return
			}
		}
	}
}

// next returns the length and the calls of the passage with which held starts. The length is 0 if that is not known.
func (f *finder) next(isLast bool) (int, []tokenizer.ToolCall) {
	start := bytes.Index(f.held, f.trigger)
	switch {
	case f.isOver || start < 0 && isLast:
		return len(f.held), nil
	case start < 0:
		return len(f.held) - startOfTagAtEnd(f.held, f.trigger), nil
	case start > 0:
		return start, nil
	}

	r := &reader{text: f.held}
	calls := f.offer.form.readSection(r, f.offer.functions)
	switch {
	case r.isStarved && !isLast:
		f.retryAt = len(f.held) + len(f.held)/8
		return 0, nil
	case calls == nil && len(f.trigger) == 0:
		f.isOver = true
		return len(f.held), nil
	}
	return max(r.at, len(f.trigger)), calls
}

// startOfTagAtEnd returns how many of the last bytes of text are the start of tag.
func startOfTagAtEnd(text, tag []byte) int {
	length := len(tag) - 1
	for !bytes.HasSuffix(text, tag[:length]) {
		length--
	}
	return length
}
