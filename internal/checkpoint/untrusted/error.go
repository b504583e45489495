package untrusted

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Printable returns an error that wraps err, and whose message is one line that does nothing to a
// terminal. Control characters are escaped, and the middle of a very long message is left out. It
// returns nil for nil.
func Printable(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	safe := escape(shorten(message))
	if safe == message {
		return err
	}
	return &printableError{message: safe, cause: err}
}

type printableError struct {
	message string
	cause   error
}

func (e *printableError) Error() string { return e.message }
func (e *printableError) Unwrap() error { return e.cause }

// shorten keeps both ends of a message, since a name that makes it long stands between the file and
// the reason.
func shorten(message string) string {
	const kept = 1000 // bytes at each end
	if len(message) <= 2*kept+len("…") {
		return message
	}
	return message[:kept] + "…" + message[len(message)-kept:]
}

// escape spells each character that is not graphic, and each byte that is not UTF-8, as Go would.
func escape(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if r == utf8.RuneError || !strconv.IsGraphic(r) {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		safe.WriteString(character)
		text = text[size:]
	}
	return safe.String()
}
