package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/linattn/linattn/train"
)

// readText reads a record that has a text.
func (r *reader) readText(record object) error {
	var text string
	if err := record.take("text", &text, "a string"); err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" {
		r.note("an empty text is left out")
		return nil
	}
	tokens := r.ended(r.encode(text))
	if len(tokens)-1 > r.Piece {
		r.note("a long text is split into pieces of %d tokens", r.Piece)
	}
	return r.addPieces(tokens)
}

// readCompletion reads a record whose prompt and completion are strings. As in TRL, they are joined with no template.
func (r *reader) readCompletion(record object) error {
	var prompt, completion string
	err := errors.Join(
		record.take("prompt", &prompt, "a string"),
		record.take("completion", &completion, "a string, as the prompt is"),
	)
	if err != nil {
		return err
	}
	tokens := r.ended(r.encode(prompt + completion))
	predicted := slices.Repeat([]bool{true}, len(tokens))

	// A token may hold both the end of the prompt and the start of the completion. It is then predicted.
	for i, token := range r.Tokenizer.EncodePlain(prompt) {
		if i == len(tokens) || token != tokens[i] {
			break
		}
		predicted[i] = false
	}
	return r.add(train.Example{Tokens: tokens, Predicted: predicted})
}

// encode keeps a text as text. One that spells a special token may be a chat that the user has rendered already.
func (r *reader) encode(text string) []int {
	tokens := r.Tokenizer.EncodePlain(text)
	if !slices.Equal(tokens, r.Tokenizer.Encode(text)) {
		r.note(`the spelling of a special token is learned as ordinary characters; give a chat as "messages"`)
	}
	return tokens
}

// ended returns tokens that end as a text does, so that the model learns to stop.
func (r *reader) ended(tokens []int) []int {
	hasEnd := len(tokens) > 0 && slices.Contains(r.endTokens, tokens[len(tokens)-1])
	if hasEnd || len(r.endTokens) == 0 {
		return tokens
	}
	return append(tokens, r.endTokens[0])
}

// addPieces adds a text as examples. Each starts with the last token of the one before, so that every token
// after the very first is predicted once.
func (r *reader) addPieces(tokens []int) error {
	if len(tokens) == 1 {
		r.note("a text of one token is left out, since nothing comes before it")
	}
	for start := 0; start < len(tokens)-1; start += r.Piece {
		piece := tokens[start:min(start+r.Piece+1, len(tokens))]
		if err := r.add(train.Example{Tokens: piece, Predicted: slices.Repeat([]bool{true}, len(piece))}); err != nil {
			return err
		}
	}
	return nil
}

// sectionBytes is the most of a plain file that is in memory at once.
const sectionBytes = 1 << 20

// readPlain reads a file that is all one text, apart from any empty lines at its two ends. It encodes the
// text in sections, each of which starts as a text does.
func (r *reader) readPlain(text io.Reader) error {
	sections := bufio.NewReaderSize(&lineFeeds{Reader: text}, sectionBytes)

	// The sections must end at the same words however the file was saved, so empty lines go before they are measured.
	for r.line = 1; ; r.line++ {
		first, err := sections.Peek(1)
		if err != nil && err != io.EOF {
			return err
		}
		if string(first) != "\n" {
			break
		}
		sections.Discard(1) // That byte is in the buffer, so this cannot fail.
	}

	before := r.set.Examples
	for isLast := false; !isLast; {
		section, err := sections.Peek(sectionBytes)
		isLast = err == io.EOF
		if err != nil && !isLast {
			return err
		}
		if !isLast {
			section = section[:sectionEnd(section)]
		}
		if err := r.readSection(string(section), isLast); err != nil {
			return fmt.Errorf("%s: %w", r.place(), err)
		}
		r.line += bytes.Count(section, []byte("\n"))
		sections.Discard(len(section)) // Those bytes are in the buffer, so this cannot fail.
	}
	if r.set.Examples-before > 1 {
		r.line = 1
		r.note("the plain text is split into pieces of %d tokens", r.Piece)
	}
	return nil
}

// lineFeeds reads a text with each CRLF, and each CR, as LF.
type lineFeeds struct {
	io.Reader
	previous byte
}

func (l *lineFeeds) Read(data []byte) (int, error) {
	n, err := l.Reader.Read(data)
	kept := data[:0]
	for _, b := range data[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || l.previous != '\r':
			kept = append(kept, b)
		}
		l.previous = b
	}
	return len(kept), err
}

// sectionEnd returns the end of the last line that another line's text follows, or else that of a character.
func sectionEnd(text []byte) int {
	if lineBreak := bytes.LastIndexByte(bytes.TrimRight(text, "\n"), '\n'); lineBreak >= 0 {
		return lineBreak + 1
	}
	end := len(text) - utf8.UTFMax
	for end < len(text)-1 && !utf8.RuneStart(text[end]) {
		end++
	}
	return end
}

func (r *reader) readSection(text string, isLast bool) error {
	if !utf8.ValidString(text) {
		r.line += slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return !utf8.ValidString(line) })
		return errNotUTF8
	}
	if isLast {
		text = strings.TrimRight(text, "\n")
	}
	if text == "" {
		return nil
	}
	tokens := r.encode(text)
	if isLast {
		tokens = r.ended(tokens)
	}
	return r.addPieces(tokens)
}
