package dataset

import (
	"fmt"
	"slices"
)

// notes count what the user should know of, although it is no fault.
type notes []note

type note struct {
	text       string
	firstPlace string
	count      int
}

// note records something about the line that is being read.
func (r *reader) note(format string, args ...any) {
	const mostKinds = 16 // Every line could have a key of its own.
	text := fmt.Sprintf(format, args...)
	i := r.notes.indexOf(text)
	if i < 0 && len(r.notes) >= mostKinds {
		text = "more keys or texts are not used as they are"
		i = r.notes.indexOf(text)
	}
	if i < 0 {
		i = len(r.notes)
		r.notes = append(r.notes, note{text: text, firstPlace: r.place()})
	}
	r.notes[i].count++
}

func (all notes) indexOf(text string) int {
	return slices.IndexFunc(all, func(n note) bool { return n.text == text })
}

func (all notes) lines() (lines []string) {
	for _, n := range all {
		line := n.firstPlace + ": " + n.text
		if n.count > 1 {
			line += fmt.Sprintf(" (and %d more like it)", n.count-1)
		}
		lines = append(lines, line)
	}
	return lines
}
