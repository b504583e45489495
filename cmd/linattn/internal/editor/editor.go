// Package editor reads prompts from a terminal, with the line editing and the history of x/term.
// A line has no limit on its length, and a paste keeps its text exactly, however many lines it has.
package editor

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/term"
)

// ErrInterrupted is the error for Ctrl-C when nothing has been typed.
var ErrInterrupted = errors.New("interrupted")

// An Editor has a terminal's input from Open until Close.
type Editor struct {
	fd       int
	original *term.State
	screen   io.Writer
	keys     *keyboard
	history  term.History
}

// Open takes over the terminal with a file descriptor, whose input is keys and whose output is screen.
func Open(fd int, keys io.Reader, screen io.Writer) (*Editor, error) {
	original, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	if err := prepare(fd, screen); err != nil {
		return nil, err
	}
	fmt.Fprint(screen, markPastes)
	return &Editor{fd: fd, original: original, screen: screen, keys: &keyboard{in: bufio.NewReader(keys)}}, nil
}

// Close leaves the terminal as Open found it, unless it is gone.
func (e *Editor) Close() {
	fmt.Fprint(e.screen, stopMarkingPastes)
	term.Restore(e.fd, e.original)
}

// ReadLine returns the next line that Enter sends, or io.EOF after Ctrl-D on an empty one.
// Ctrl-C drops what has been typed, and the line is then "".
func (e *Editor) ReadLine(prompt string) (string, error) {
	between, err := term.MakeRaw(e.fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(e.fd, between)
	fmt.Fprint(e.screen, markPastes) // A shell turns this off if the process is suspended.

	e.keys.hasTyped = false
	line, err := e.newTerminal(prompt).ReadLine()
	if err == nil || errors.Is(err, term.ErrPasteIndicator) {
		return e.keys.expand(line), nil
	}
	fmt.Fprint(e.screen, "\r\n")
	if errors.Is(err, ErrInterrupted) && e.keys.hasTyped {
		return "", nil
	}
	return "", err
}

// newTerminal makes a Terminal for one line, since there is no other way to drop a line that has begun.
func (e *Editor) newTerminal(prompt string) *term.Terminal {
	t := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e.keys, e.screen}, prompt)
	if e.history == nil {
		e.history = filledLines{t.History}
	}
	t.History = e.history
	if width, height, err := term.GetSize(e.fd); err == nil && width > 0 {
		t.SetSize(width, height)
	}
	return t
}

// filledLines is a history that leaves out empty lines.
type filledLines struct{ term.History }

func (h filledLines) Add(line string) {
	if line != "" {
		h.History.Add(line)
	}
}
