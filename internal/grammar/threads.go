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

	// known has the expansions of lists that start with this frame, since many tokens lead to the same list.
	known []knownExpansion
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
}

// expand returns the state that follows where lexemes have ended, and have left these frames.
func expand(frames []*frame) state {
	first := frames[0]
	for _, known := range first.known {
		if slices.Equal(known.frames, frames) {
			return known.state
		}
	}
	e := &expansion{junctions: map[*rule]*frame{}, threadOf: map[*lexeme]int{}, isResumed: map[*frame]bool{}}
	for _, f := range frames {
		e.resume(f)
	}
	first.known = append(first.known, knownExpansion{frames: slices.Clone(frames), state: e.state})
	return e.state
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
	return expand([]*frame{{within: &sequence{parts: []*Grammar{g}}, then: &frame{isEnd: true}}})
}

// A stepper moves threads on by bytes.
type stepper struct {
	ended []*frame // what follows the lexemes that the last byte ended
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
	following := expand(s.ended)
	return state{threads: append(dst, following.threads...), isComplete: following.isComplete}
}

func (s state) isAlive() bool {
	return len(s.threads) > 0 || s.isComplete
}
