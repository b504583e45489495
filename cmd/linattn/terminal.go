package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// A console is where a command reads and writes.
type console struct {
	in       io.Reader
	out, err io.Writer

	outIsTerminal, errIsTerminal bool

	// screen is stderr with its control characters intact, for the command's own lines of progress.
	// It discards them unless stderr is a terminal.
	screen io.Writer
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// guarded returns the console on which commands run. Answers, names and errors come from strangers' files,
// so nothing that a command prints to a terminal can control it.
func (c console) guarded() console {
	c.screen = io.Discard
	if c.errIsTerminal {
		c.screen = c.err
		c.err = textWriter{c.err}
	}
	if c.outIsTerminal {
		c.out = textWriter{c.out}
	}
	return c
}

func (c console) printError(err error) { fmt.Fprintln(c.err, "linattn:", err) }

// A textWriter passes on only what a terminal shows as text. It takes whole characters.
type textWriter struct{ terminal io.Writer }

func (w textWriter) Write(data []byte) (int, error) {
	var text strings.Builder
	for _, character := range string(data) { // A stray byte, which could be a control too, becomes U+FFFD.
		switch {
		case character == '\r':
			// This adds nothing before a newline, and anywhere else it would write over the line.
		case unicode.IsControl(character) && character != '\n' && character != '\t':
			fmt.Fprintf(&text, `\x%02x`, character)
		default:
			text.WriteRune(character)
		}
	}
	if _, err := io.WriteString(w.terminal, text.String()); err != nil {
		return 0, err
	}
	return len(data), nil
}

// A progressLine shows a percentage on a terminal, in a line that it writes over.
type progressLine struct {
	console console
	label   string
	shown   string
}

func (c console) newProgressLine(label string) *progressLine {
	return &progressLine{console: c, label: label}
}

// show is a [model.Progress]. It erases the line when the work is done, before an answer can start.
func (p *progressLine) show(done, total int64) {
	if done >= total {
		p.erase()
		return
	}
	text := fmt.Sprintf("%s: %d%%", p.label, 100*done/total)
	if p.console.errIsTerminal && text != p.shown {
		fmt.Fprint(p.console.screen, "\r")
		fmt.Fprint(p.console.err, text) // The label may hold the name of a file.
		p.shown = text
	}
}

func (p *progressLine) erase() {
	if p.shown != "" {
		fmt.Fprint(p.console.screen, "\r", strings.Repeat(" ", len(p.shown)), "\r")
		p.shown = ""
	}
}
