// Package answer turns the tokens of an answer into the text that its reader gets.
package answer

import (
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// A Decoder keeps an answer's thinking apart from its content, and ends the content before a stop string.
type Decoder struct {
	text    textDecoder
	stopper *model.Stopper
	stopped bool
}

type textDecoder interface {
	Add(ids ...int) (tokenizer.AnswerText, error)
	Flush() tokenizer.AnswerText
}

// NewDecoder returns a decoder for the tokens that follow a prompt. A raw prompt is no chat, so all that
// follows it is content.
func NewDecoder(t *tokenizer.Tokenizer, prompt []int, isRaw bool, stopStrings []string) (*Decoder, error) {
	stopper, err := model.NewStopper(stopStrings)
	if err != nil {
		return nil, err
	}
	if isRaw {
		return &Decoder{text: rawDecoder{text: t.NewContinuationDecoder()}, stopper: stopper}, nil
	}
	return &Decoder{text: t.NewAnswerDecoder(prompt), stopper: stopper}, nil
}

// Add takes a token that a model chose, and returns the text that is now certain.
func (d *Decoder) Add(token int) tokenizer.AnswerText {
	piece, _ := d.text.Add(token) // Only a negative id is an error.
	return d.cut(piece)
}

// Flush ends the answer, and returns what Add held back.
func (d *Decoder) Flush() tokenizer.AnswerText {
	piece := d.cut(d.text.Flush())
	piece.Content += d.stopper.Flush()
	return piece
}

// Stopped reports whether the content has reached a stop string.
func (d *Decoder) Stopped() bool { return d.stopped }

// cut returns a piece without the content that is a stop string, follows one, or may be the start of one.
func (d *Decoder) cut(piece tokenizer.AnswerText) tokenizer.AnswerText {
	piece.Content, d.stopped = d.stopper.Add(piece.Content)
	return piece
}

// A rawDecoder takes all text for content.
type rawDecoder struct{ text *tokenizer.Decoder }

func (d rawDecoder) Add(ids ...int) (tokenizer.AnswerText, error) {
	text, err := d.text.Add(ids...)
	return tokenizer.AnswerText{Content: text}, err
}

func (d rawDecoder) Flush() tokenizer.AnswerText {
	return tokenizer.AnswerText{Content: d.text.Flush()}
}
