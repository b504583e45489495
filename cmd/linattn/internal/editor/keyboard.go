package editor

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	ctrlC  = '\x03'
	escape = '\x1b'

	// After the first of these, a terminal puts each paste between the last two.
	markPastes        = "\x1b[?2004h"
	stopMarkingPastes = "\x1b[?2004l"
	pasteStart        = "\x1b[200~"
	pasteEnd          = "\x1b[201~"
)

// longestShownPaste is the most bytes of a paste that go into the line itself, where they can be edited.
const longestShownPaste = 1000

// A keyboard gives a [term.Terminal] one key at a time, in a form that it cannot lose.
//
// A Terminal drops what is typed past 4,096 characters, but not what is pasted, so it gets all text as
// pastes. It also ends the line at a newline within a paste, and drops or echoes other odd characters.
// So the keyboard keeps such a paste, and gives the Terminal a label in its place.
type keyboard struct {
	in       *bufio.Reader
	unread   string // the rest of the last key
	hasTyped bool
	labels   []string // each label, followed by the text that it stands for
}

func (k *keyboard) Read(data []byte) (n int, err error) {
	if k.unread == "" {
		k.unread, err = k.nextKey()
	}
	n = copy(data, k.unread)
	k.unread = k.unread[n:]
	return n, err
}

func (k *keyboard) nextKey() (string, error) {
	character, size, err := k.in.ReadRune()
	switch {
	case err != nil:
		return "", err
	case character == ctrlC:
		return "", ErrInterrupted
	case character == escape:
		return k.readSequence()
	case character == utf8.RuneError && size == 1:
		// A byte that is not UTF-8 stays as it is, so that the caller can refuse it.
		k.in.UnreadRune()
		stray, _ := k.in.ReadByte()
		return k.asText(string([]byte{stray})), nil
	case unicode.IsControl(character) && character != '\t':
		return string(character), nil
	}
	return k.asText(string(character)), nil
}

// readSequence reads the rest of an arrow key or the like, or of a paste. It drops an Escape on its own.
func (k *keyboard) readSequence() (string, error) {
	next, err := k.in.Peek(1)
	if err != nil || (next[0] != '[' && next[0] != 'O') {
		return "", err
	}
	k.in.Discard(1)

	const longest = 32
	sequence := []byte{escape, '['} // Some terminals start an arrow with O, which a Terminal does not know.
	for len(sequence) < longest {
		b, err := k.in.ReadByte()
		if err != nil {
			return "", err
		}
		sequence = append(sequence, b)
		switch {
		case string(sequence) == pasteStart:
			return k.readPaste()
		case b == '~' || ('a' <= b && b <= 'z') || ('A' <= b && b <= 'Z'):
			return string(sequence), nil
		case b < '0' || b > '?': // It is no parameter either, so the sequence is broken.
			return "", nil
		}
	}
	return "", nil
}

func (k *keyboard) readPaste() (string, error) {
	var paste []byte
	for !bytes.HasSuffix(paste, []byte(pasteEnd)) {
		part, err := k.in.ReadBytes(pasteEnd[len(pasteEnd)-1])
		if err != nil {
			return "", err
		}
		paste = append(paste, part...)
	}
	text := strings.TrimSuffix(string(paste), pasteEnd)
	// A terminal sends a newline as CR.
	return k.asText(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)), nil
}

// asText returns the keys that put some text into the line, or else a label for it.
func (k *keyboard) asText(text string) string {
	k.hasTyped = true
	isOdd := func(r rune) bool { return r == utf8.RuneError || (unicode.IsControl(r) && r != '\t') }
	if len(text) > longestShownPaste || strings.ContainsFunc(text, isOdd) {
		label := fmt.Sprintf("[paste %d: %d bytes]", len(k.labels)/2+1, len(text))
		k.labels = append(k.labels, label, text)
		text = label
	}
	return pasteStart + text + pasteEnd
}

// expand replaces the labels in a line with what they stand for.
func (k *keyboard) expand(line string) string {
	return strings.NewReplacer(k.labels...).Replace(line)
}
