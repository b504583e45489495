package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Decode returns the text of ids, special tokens included. As in Python, bytes that make no character
// become U+FFFD, and an id beyond the vocabulary gives nothing, since a model may have more ids than
// its tokenizer. A negative id is an error.
func (t *Tokenizer) Decode(ids []int) (string, error) {
	decoder := t.NewDecoder()
	text, err := decoder.Add(ids...)
	return text + decoder.Flush(), err
}

// A Decoder decodes ids as they arrive, and never splits a character. Its results, joined, are what
// [Tokenizer.Decode] gives for all the ids. It serves one stream, and is not safe for concurrent use.
type Decoder struct {
	tokenizer *Tokenizer
	continues bool // the stream follows other ids

	hasBegun bool
	leading  strip  // what may still be stripped from the start of the text
	run      []byte // the bytes of the last tokens, if those are such as <0x0A>
	pending  []byte // the last bytes, if they are too few for the character that they start
}

// NewDecoder returns a Decoder at the start of a text. A SentencePiece tokenizer puts a space there when it
// encodes, and the Decoder drops it.
func (t *Tokenizer) NewDecoder() *Decoder {
	return &Decoder{tokenizer: t, leading: t.decoding.leading}
}

// NewContinuationDecoder returns a Decoder for ids that follow others, such as those that a model adds to
// a raw prompt. Unlike that of [Tokenizer.NewDecoder], it keeps a space at the start.
func (t *Tokenizer) NewContinuationDecoder() *Decoder {
	return &Decoder{tokenizer: t, continues: true, hasBegun: true}
}

// Add returns the characters that ids complete, which may be none. After an error it has taken no id.
//
// It holds back a run of SentencePiece's tokens for single bytes until another token ends the run,
// because in Python one stray byte turns the whole run into U+FFFD.
func (d *Decoder) Add(ids ...int) (string, error) {
	if i := slices.IndexFunc(ids, func(id int) bool { return id < 0 }); i >= 0 {
		return "", fmt.Errorf("tokenizer: id %d is negative", ids[i])
	}
	for _, id := range ids {
		if spelling := d.tokenizer.spellingOf(id); spelling != "" {
			d.take(spelling)
		}
	}
	// Each byte gives at most one U+FFFD, so text has room. The only error left says that the data
	// ends inside a character, whose bytes are then not read.
	text := make([]byte, len("\uFFFD")*len(d.pending))
	written, read, _ := unicode.UTF8.NewDecoder().Transform(text, d.pending, false)
	d.pending = d.pending[read:]
	return string(text[:written]), nil
}

func (d *Decoder) take(spelling string) {
	rules := &d.tokenizer.decoding
	if rules.isByteLevel {
		d.pending = appendBytes(d.pending, spelling)
		return
	}
	isFirst := !d.hasBegun && len(d.run) == 0
	token := applyEdits(rules.early, spelling, isFirst)
	if b, isByte := rules.byteOfToken(token); isByte {
		d.run = append(d.run, b)
		return
	}
	d.endRun()
	d.write(token)
}

func (d *Decoder) endRun() {
	if len(d.run) == 0 {
		return
	}
	if utf8.Valid(d.run) {
		d.write(string(d.run))
	} else {
		d.write(strings.Repeat("\uFFFD", len(d.run)))
	}
	d.run = d.run[:0]
}

func (d *Decoder) write(token string) {
	token = applyEdits(d.tokenizer.decoding.late, token, !d.hasBegun)
	d.pending = append(d.pending, d.leading.from(token)...)
	d.hasBegun = true
}

// Flush ends the stream and returns what Add held back, in which an unfinished character is U+FFFD.
// The Decoder is then as new.
func (d *Decoder) Flush() string {
	d.endRun()
	text, _ := unicode.UTF8.NewDecoder().Bytes(d.pending) // It replaces what is invalid, and cannot fail.
	if d.continues {
		*d = *d.tokenizer.NewContinuationDecoder()
	} else {
		*d = *d.tokenizer.NewDecoder()
	}
	return string(text)
}
