package regex

import (
	"iter"
	"regexp/syntax"
	"unicode/utf8"
)

// All yields the start and the end of each match in text. An empty match right after another does not count.
// A byte that is no part of a character is taken for U+FFFD.
func (re *Regex) All(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		m := matcher{program: re.program, text: text, width: re.joins/8 + 1}
		lastEnd := -1
		for start := 0; start <= len(text); {
			m.forgetBefore(start)
			end, found := m.match(re.start, start)
			if found && end != lastEnd {
				lastEnd = end
				if !yield(start, end) {
					return
				}
			}
			if found && end > start {
				start = end
				continue
			}
			_, size := utf8.DecodeRuneInString(text[start:])
			start += max(size, 1)
		}
	}
}

// A matcher backtracks, but notes where it has been. What failed once at an offset would fail there again,
// whichever search came to it, so each instruction runs about once at each offset of the whole text.
// It is enough to note the joins, since any other instruction has only one way that leads to it.
type matcher struct {
	program []instruction
	text    string
	choices []thread // those that are still to be tried, the best last

	// tried has a row of width bytes for each offset from first on, and in it a bit for each join.
	tried        []byte
	first, width int
}

type thread struct {
	pc     uint32
	offset int
}

// match returns the end of the match that starts at an offset.
func (m *matcher) match(pc uint32, start int) (end int, found bool) {
	m.choices = append(m.choices[:0], thread{pc: pc, offset: start})
	for len(m.choices) > 0 {
		last := len(m.choices) - 1
		next := m.choices[last]
		m.choices = m.choices[:last]
		if end, found := m.run(next); found {
			clear(m.row(end)) // The next search starts here, where not all that was tried has failed.
			return end, true
		}
	}
	return 0, false
}

// run follows a thread until it matches or fails, and leaves the choices that it passes over for later.
func (m *matcher) run(t thread) (end int, found bool) {
	for {
		in := &m.program[t.pc]
		if in.join >= 0 && !m.visit(in.join, t.offset) {
			return 0, false
		}
		t.pc = in.Out
		passes := true
		switch in.Op {
		case syntax.InstMatch:
			return t.offset, true
		case syntax.InstFail:
			passes = false
		case syntax.InstAlt:
			m.choices = append(m.choices, thread{pc: in.Arg, offset: t.offset})
		case syntax.InstRune:
			r, size := utf8.DecodeRuneInString(m.text[t.offset:])
			passes = size > 0 && in.takes(r)
			t.offset += size
		case syntax.InstEmptyWidth:
			passes = m.isAt(syntax.EmptyOp(in.Arg), t.offset)
		case syntax.InstCapture:
			// A look is three instructions: this one, the character's, and one that closes the group.
			character := &m.program[in.Out]
			passes = m.sees(in.look, character, t.offset)
			t.pc = m.program[character.Out].Out
		}
		if !passes {
			return 0, false
		}
	}
}

func (in *instruction) takes(r rune) bool {
	if r < utf8.RuneSelf {
		return in.ascii[r]
	}
	return in.MatchRune(r)
}

func (m *matcher) sees(l look, character *instruction, offset int) bool {
	r, size := utf8.DecodeRuneInString(m.text[offset:])
	if l.behind {
		r, size = utf8.DecodeLastRuneInString(m.text[:offset])
	}
	isThere := size > 0 && character.takes(r)
	return isThere != l.negated
}

func (m *matcher) isAt(anchor syntax.EmptyOp, offset int) bool {
	atEnd := offset == len(m.text)
	switch anchor {
	case syntax.EmptyBeginText:
		return offset == 0
	case syntax.EmptyBeginLine: // For Oniguruma, no line begins after the last line break.
		return offset == 0 || m.text[offset-1] == '\n' && !atEnd
	case syntax.EmptyEndLine:
		return atEnd || m.text[offset] == '\n'
	}
	return atEnd
}

// visit notes that a join has been tried at an offset, and reports whether that is new.
func (m *matcher) visit(join, offset int) bool {
	cell := &m.row(offset)[join/8]
	bit := byte(1) << (join % 8)
	isNew := *cell&bit == 0
	*cell |= bit
	return isNew
}

func (m *matcher) row(offset int) []byte {
	end := (offset - m.first + 1) * m.width
	if missing := end - len(m.tried); missing > 0 {
		m.tried = append(m.tried, make([]byte, missing)...)
	}
	return m.tried[end-m.width : end]
}

// forgetBefore drops the rows that no search will come back to. It waits until they are half of all,
// so that moving the others takes linear time.
func (m *matcher) forgetBefore(offset int) {
	stale := min((offset-m.first)*m.width, len(m.tried))
	if 2*stale >= len(m.tried) {
		m.tried = append(m.tried[:0], m.tried[stale:]...)
		m.first = offset
	}
}
