package tokenizer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A decoding is tokenizer.json's decoder: the way from the tokens' spellings to text. With its zero value,
// a token stands for the bytes of its spelling.
type decoding struct {
	isByteLevel bool

	// SentencePiece's tokens go through these, in this order.
	early        []edit
	byteFallback bool // a run of tokens such as <0x0A> becomes one token, of those bytes
	late         []edit
	leading      strip // applies to the whole text
}

// An edit rewrites one token, which may be the first of the text.
type edit func(token string, isFirst bool) string

func applyEdits(edits []edit, token string, isFirst bool) string {
	for _, edit := range edits {
		token = edit(token, isFirst)
	}
	return token
}

// A strip removes up to so many of a character from the start of a text.
type strip struct {
	character string
	count     uint
}

// from strips the next part of a text. Once anything is left of a part, it strips no more.
func (s *strip) from(text string) string {
	for s.count > 0 && strings.HasPrefix(text, s.character) {
		text = text[len(s.character):]
		s.count--
	}
	if text != "" {
		s.count = 0
	}
	return text
}

func newDecoding(steps sequence) (decoding, error) {
	if len(steps) == 0 {
		return decoding{}, errors.New("the decoder must be ByteLevel, or the steps of SentencePiece")
	}
	if len(steps) == 1 && steps[0].Type == "ByteLevel" {
		return decoding{isByteLevel: true}, nil
	}
	var d decoding
	isFused := false // Later steps see the whole text as one token.
	for _, step := range steps {
		var err error
		switch {
		case step.Type == "Fuse":
			isFused = true
		case step.Type == "ByteFallback" && !isFused && !d.byteFallback:
			d.byteFallback = true
		case !isFused:
			err = d.addEdit(step)
		case d.leading.count == 0 && step.Type == "Replace" && isOneCharacter(step.Pattern.String):
			err = d.addEdit(step) // No match can span two tokens.
		case d.leading.count == 0 && step.Type == "Strip":
			d.leading, err = newStrip(step)
		default:
			err = fmt.Errorf("the decoder %q is not supported at its place after Fuse", step.Type)
		}
		if err != nil {
			return decoding{}, err
		}
	}
	return d, checkGrowth("decoder", steps)
}

func (d *decoding) addEdit(c component) error {
	edit, err := newEdit(c)
	if d.byteFallback {
		d.late = append(d.late, edit)
	} else {
		d.early = append(d.early, edit)
	}
	return err
}

func newEdit(c component) (edit, error) {
	switch c.Type {
	case "Replace":
		r, err := newReplacer(c)
		return func(token string, _ bool) string { return r.replaceIn(pieceOf(token)).text }, err
	case "Strip":
		s, err := newStrip(c)
		return func(token string, _ bool) string {
			fresh := s
			return fresh.from(token)
		}, err
	case "Metaspace":
		m, err := newMetaspace(c)
		return m.decode, err
	}
	return nil, fmt.Errorf("the decoder %q is not supported", c.Type)
}

func newStrip(c component) (strip, error) {
	if !isOneCharacter(c.Content) || c.Stop > 0 {
		return strip{}, errors.New("the decoder Strip must have one character as its content, and a stop of 0")
	}
	return strip{character: c.Content, count: c.Start}, nil
}

func isOneCharacter(text string) bool { return utf8.RuneCountInString(text) == 1 }

// byteToken returns the token that stands for a byte in a vocabulary with byte_fallback.
func byteToken(b byte) string { return fmt.Sprintf("<0x%02X>", b) }

// byteOfToken returns the byte that a token such as <0x0A> stands for.
func (d *decoding) byteOfToken(token string) (b byte, isByte bool) {
	hasForm := len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && strings.HasSuffix(token, ">")
	if !d.byteFallback || !hasForm {
		return 0, false
	}
	value, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(value), err == nil
}

// bytesOf returns what a token stands for within a text.
func (d *decoding) bytesOf(spelling string) []byte {
	if d.isByteLevel {
		return appendBytes(nil, spelling)
	}
	token := applyEdits(d.early, spelling, false)
	if b, isByte := d.byteOfToken(token); isByte {
		return []byte{b}
	}
	return []byte(applyEdits(d.late, token, false))
}
