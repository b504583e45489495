package grammar

import "slices"

// A thread is one reading of the text so far.
type thread struct {
	scanner scanner
	at      progress
	then    *frame // what follows the scanner's lexeme
}

// A frame is the top of a stack of what remains to be matched. It is a place within a node, or the end of the grammar,
// or a junction, which leads back to all who entered a rule or a lexeme together.
type frame struct {
	within interface {
		resume(e *expansion, done int, then *frame)
	}
	done int // how many of the node's parts have been matched
	then *frame

	isEnd bool
	users []*frame // of a junction

	// load counts, for a rule's junction, the entries into rules at its byte and at those of the rules around it.
	// The memory of the stacks below it is in proportion to that.
	load int

	// known has the expansions of lists that start with this frame, since many tokens lead to the same list.
	known []knownExpansion
}

// junction returns the nearest one in the frame's stack, or else the end of the grammar.
func (f *frame) junction() *frame {
	for f.then != nil {
		f = f.then
	}
	return f
}

type knownExpansion struct {
	frames []*frame
	state  state
}

// A state is all the readings of a text.
type state struct {
	threads    []thread
	isComplete bool // whether the text may end here
}

// An expansion finds the threads that start at one byte.
type expansion struct {
	state
	junctions map[*rule]*frame
	threadOf  map[*lexeme]int // an index in threads
	isResumed map[*frame]bool

	entries   int // into rules
	outerLoad int // the greatest among the earlier junctions that those lead back to
}

func (e *expansion) load() int { return e.outerLoad + e.entries }

// expand finds the state that follows where lexemes have ended, and have left these frames.
func expand(frames []*frame) *expansion {
	e := &expansion{junctions: map[*rule]*frame{}, threadOf: map[*lexeme]int{}, isResumed: map[*frame]bool{}}
	for _, f := range frames {
		e.resume(f)
	}
	for _, junction := range e.junctions {
		junction.load = e.load()
	}
	return e
}

func (e *expansion) resume(f *frame) {
	if e.isResumed[f] {
		return
	}
	e.isResumed[f] = true
	e.isComplete = e.isComplete || f.isEnd
	if f.within != nil {
		f.within.resume(e, f.done, f.then)
	}
	for _, user := range f.users {
		e.resume(user)
	}
}

// start returns the state before the first byte.
func start(g *Grammar) state {
	return expand([]*frame{{within: &sequence{parts: []*Grammar{g}}, then: &frame{isEnd: true}}}).state
}

// A stepper moves threads on by bytes.
type stepper struct {
	ended []*frame // what follows the lexemes that the last byte ended

	knowing   []*frame // those that have known expansions
	knownSize int      // the threads and entries of those expansions

	greatestLoad int
}

// expandEnded is [expand] for the frames that the last byte has left. It remembers its results.
func (s *stepper) expandEnded() state {
	first := s.ended[0]
	for _, known := range first.known {
		if slices.Equal(known.frames, s.ended) {
			return known.state
		}
	}
	e := expand(s.ended)
	first.known = append(first.known, knownExpansion{frames: slices.Clone(s.ended), state: e.state})
	s.knowing = append(s.knowing, first)
	s.knownSize += len(s.ended) + len(e.threads) + e.entries
	s.greatestLoad = max(s.greatestLoad, e.load())
	return e.state
}

// mostKnown keeps the known expansions to about a megabyte. Otherwise each level of a nested value would keep its own.
const mostKnown = 1 << 13

// trimKnown forgets the known expansions if there are too many.
func (s *stepper) trimKnown() {
	if s.knownSize <= mostKnown {
		return
	}
	for _, f := range s.knowing {
		f.known = nil
	}
	s.knowing = nil
	s.knownSize = 0
}

// run returns the state after text, which is the zero state if no reading is left.
func (s *stepper) run(from state, text []byte) state {
	for _, b := range text {
		from = s.step(nil, from.threads, b)
	}
	return from
}

// step returns the state after b, with its threads appended to dst.
func (s *stepper) step(dst, threads []thread, b byte) state {
	s.ended = s.ended[:0]
	for i := range threads {
		t := &threads[i]
		at, outcome := t.scanner.step(t.at, b)
		if outcome&goesOn != 0 {
			dst = append(dst, thread{scanner: t.scanner, at: at, then: t.then})
		}
		if outcome&ends != 0 {
			s.ended = append(s.ended, t.then)
		}
	}
	if len(s.ended) == 0 {
		return state{threads: dst}
	}
	following := s.expandEnded()
	return state{threads: append(dst, following.threads...), isComplete: following.isComplete}
}

func (s state) isAlive() bool {
	return len(s.threads) > 0 || s.isComplete
}
