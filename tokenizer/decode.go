package tokenizer

import (
	"fmt"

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
	spellings []string
	pending   []byte // the last bytes, if they are too few for the character that they start
}

// NewDecoder returns a Decoder at the start of a stream.
func (t *Tokenizer) NewDecoder() *Decoder {
	return &Decoder{spellings: t.spellings}
}

// Add returns the characters that ids complete, which may be none. After an error it has taken no id.
func (d *Decoder) Add(ids ...int) (string, error) {
	data := d.pending
	for _, id := range ids {
		if id < 0 {
			return "", fmt.Errorf("tokenizer: id %d is negative", id)
		}
		if id < len(d.spellings) {
			data = appendBytes(data, d.spellings[id])
		}
	}
	// Each byte gives at most one U+FFFD, so text has room. The only error left says that the data
	// ends inside a character, whose bytes are then not read.
	text := make([]byte, len("\uFFFD")*len(data))
	written, read, _ := unicode.UTF8.NewDecoder().Transform(text, data, false)
	d.pending = data[read:]
	return string(text[:written]), nil
}

// Flush ends the stream and returns what Add held back, in which an unfinished character is U+FFFD.
// The Decoder is then as new.
func (d *Decoder) Flush() string {
	text, _ := unicode.UTF8.NewDecoder().Bytes(d.pending) // It replaces what is invalid, and cannot fail.
	d.pending = nil
	return string(text)
}
