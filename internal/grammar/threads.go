package grammar

import "slices"

// A thread is one reading of the text so far.
type thread struct {
	scanner scanner
	at      progress
	then    *frame // what follows the scanner's lexeme
}

// A frame is the top of a stack of what remains to be matched. A nil one is the end of the grammar.
// It is either a place within a node, or a junction, which leads back to all who entered a rule together.
type frame struct {
	within interface {
		resume(e *expansion, done int, then *frame)
	}
	done int // how many of the node's parts have been matched
	then *frame

	users []*frame // of a junction

	// expanded is the state at this frame, once that has been needed. Many tokens lead to the same frame.
	expanded *state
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
	isResumed map[*frame]bool
}

// expand returns the state that follows where lexemes have ended, and have left these frames.
func expand(frames []*frame) *state {
	e := &expansion{junctions: map[*rule]*frame{}, isResumed: map[*frame]bool{}}
	for _, f := range frames {
		e.resume(f)
	}
	expanded := e.state // A copy lets the maps go.
	return &expanded
}

func (e *expansion) resume(f *frame) {
	if f == nil {
		e.isComplete = true
		return
	}
	if e.isResumed[f] {
		return
	}
	e.isResumed[f] = true
	if f.within != nil {
		f.within.resume(e, f.done, f.then)
	}
	for _, user := range f.users {
		e.resume(user)
	}
}

// start returns the state before the first byte.
func start(g *Grammar) state {
	return *expand([]*frame{{within: &sequence{parts: []*Grammar{g}}}})
}

// A stepper moves threads on by bytes.
type stepper struct {
	ended []*frame // what follows the lexemes that the last byte ended

	// These are the last several frames that were expanded together, and the result. Such a result belongs to no
	// one frame, but the next token of a walk often needs it again.
	joint         []*frame
	jointExpanded *state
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

func (s *stepper) expandEnded() *state {
	ended := slices.Compact(s.ended)
	if only := ended[0]; len(ended) == 1 && only != nil {
		if only.expanded == nil {
			only.expanded = expand(ended)
		}
		return only.expanded
	}
	if !slices.Equal(ended, s.joint) {
		s.joint = append(s.joint[:0], ended...)
		s.jointExpanded = expand(ended)
	}
	return s.jointExpanded
}

func (s state) isAlive() bool {
	return len(s.threads) > 0 || s.isComplete
}
