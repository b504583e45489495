package grammar

import (
	"fmt"
	"math"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// A Matcher is a place in a text that is held to a grammar. It is a small value that does not change, so a copy can
// go another way, and an earlier one undoes tokens. Those that stem from one start are not safe for concurrent use.
type Matcher struct {
	state  state
	walker *walker
}

// lead matches the white space with which a model may start, or follow its thinking.
var lead = Run(" \n", 0, 2)

// Start returns a matcher before the first token of a text.
func (v *Vocabulary) Start(g *Grammar) Matcher {
	return Matcher{state: start(Sequence(lead, g)), walker: &walker{vocabulary: v}}
}

// StartAnswer is [Vocabulary.Start] for the answer to a chat's prompt. If the model may think first, the grammar holds
// only for what follows, and the thinking may have any token but an end token.
func (v *Vocabulary) StartAnswer(g *Grammar, prompt []int) Matcher {
	opening, closing := v.tokenizer.ThinkingTags(prompt)
	if closing == "" {
		return v.Start(g)
	}
	thinking := Sequence(Markup(opening), Free(closing), Markup(closing), lead)
	if opening != "" {
		thinking = Optional(thinking)
	}
	return v.Start(Sequence(thinking, g))
}

// Next returns the matcher after a token, and reports whether that is allowed. An end token is allowed where the text
// is complete, and changes nothing.
func (m Matcher) Next(id int) (Matcher, bool) {
	v := m.walker.vocabulary
	switch {
	case slices.Contains(v.endTokens, id):
		return m, m.state.isComplete
	case id < 0 || id >= len(v.texts) || v.texts[id] == "":
		return m, false
	}
	next := m.state
	if v.tokenizer.IsSpecial(id) {
		next = admitting(next, v.texts[id])
	}
	next = m.walker.run(next, []byte(v.texts[id]))
	m.walker.trimKnown()
	if !next.isAlive() {
		return m, false
	}
	return Matcher{state: next, walker: m.walker}, true
}

// maxLoad keeps the stacks of one text within about 15 MB.
const maxLoad = 1 << 16

// CheckLoad returns an error once the text, or a token that was tried after it, has nested so deep in so many
// branches of unions at once that it must be given up.
func (m Matcher) CheckLoad() error {
	if m.walker.greatestLoad > maxLoad {
		return fmt.Errorf("the answer's nesting, times the branches of the schema that it may be in, is %w of %d",
			untrusted.ErrLimit, maxLoad)
	}
	return nil
}

// A specialScanner is one whose lexeme may have special tokens in it.
type specialScanner interface {
	admitsSpecial(at progress, text string) bool
}

// admitting returns the threads that take a special token for its text.
func admitting(s state, text string) state {
	var admitted state
	for _, t := range s.threads {
		if scanner, ok := t.scanner.(specialScanner); ok && scanner.admitsSpecial(t.at, text) {
			admitted.threads = append(admitted.threads, t)
		}
	}
	return admitted
}

// A textScanner is one that can often tell, without trying them, which plain tokens it takes.
type textScanner interface {
	// room returns the most characters that a plain token may have, if nothing else decides.
	room(at progress) (characters int, decides bool)
}

var ruledOut = float32(math.Inf(-1))

// Mask sets the logit of each token that [Matcher.Next] would refuse to -Inf. At least one token is always left.
func (m Matcher) Mask(logits []float32) {
	w := m.walker
	v := w.vocabulary
	w.logits = logits[:len(v.texts)]
	w.kept = w.kept[:0]

	room := 0
	var undecided []thread
	takesSpecials := false
	for _, t := range m.state.threads {
		_, isSpecialScanner := t.scanner.(specialScanner)
		takesSpecials = takesSpecials || isSpecialScanner
		if scanner, ok := t.scanner.(textScanner); ok {
			if characters, decides := scanner.room(t.at); decides {
				room = max(room, characters)
				continue
			}
		}
		undecided = append(undecided, t)
	}
	w.walk(&v.plain, 0, int32(len(v.plain.nodes)), undecided, 0)
	w.walk(&v.others, 0, int32(len(v.others.nodes)), m.state.threads, 0)
	if takesSpecials {
		w.keepSpecials(m.state)
	}
	if m.state.isComplete {
		for _, id := range v.endTokens {
			w.keep(int32(id))
		}
	}

	// It is quickest to rule out all but the plain tokens that fit, and then to bring back the few others.
	if room == 0 {
		fill(w.logits, ruledOut)
	} else {
		for _, id := range v.byLength[v.upToLength[min(room, len(v.upToLength)-1)]:] {
			logits[id] = ruledOut
		}
	}
	for _, token := range w.kept {
		logits[token.id] = token.logit
	}
	w.logits = nil
}

// fill copies ever longer parts, which is several times as fast as a loop over the elements.
func fill(values []float32, value float32) {
	const mostInCache = 2048
	values[0] = value
	for done := 1; done < len(values); {
		done += copy(values[done:], values[:min(done, mostInCache)])
	}
}

// A walker has the scratch with which the matchers of one text try tokens.
type walker struct {
	stepper
	vocabulary *Vocabulary
	logits     []float32
	kept       []keptToken
	levels     []*level // one for each depth in a trie
}

// A level is the scratch for trying the children of one node.
type level struct {
	next []thread // after the child's byte

	// Most of a wide state's threads spell keys, and wait for one of few bytes. Other bytes skip those threads.
	isAwaited [256]bool
	notWords  []thread
}

// fewThreads is the most for which sorting them out does not pay.
const fewThreads = 8

func (l *level) sortOut(threads []thread) {
	l.isAwaited = [256]bool{}
	l.notWords = l.notWords[:0]
	for _, t := range threads {
		words, isWords := t.scanner.(*words)
		if !isWords {
			l.notWords = append(l.notWords, t)
			continue
		}
		low, high := words.nextBytes(t.at.place)
		for b := int(low); b <= int(high); b++ {
			l.isAwaited[b] = true
		}
	}
}

type keptToken struct {
	id    int32
	logit float32
}

func (w *walker) keep(id int32) {
	w.kept = append(w.kept, keptToken{id: id, logit: w.logits[id]})
}

// walk keeps the tokens that threads can read, among the siblings from first to end and their descendants.
func (w *walker) walk(t *trie, first, end int32, threads []thread, depth int) {
	if first == end || len(threads) == 0 {
		return
	}
	if depth == len(w.levels) {
		w.levels = append(w.levels, &level{})
	}
	level := w.levels[depth]
	isWide := len(threads) > fewThreads
	if isWide {
		level.sortOut(threads)
	}
	for i := first; i < end; i = t.nodes[i].end {
		node := &t.nodes[i]
		candidates := threads
		if isWide && !level.isAwaited[node.byte] {
			candidates = level.notWords
		}
		next := w.step(level.next[:0], candidates, node.byte)
		if !next.isAlive() {
			continue
		}
		level.next = next.threads
		for _, id := range t.ids[node.firstID:node.endID] {
			w.keep(id)
		}
		w.walk(t, i+1, node.end, next.threads, depth+1)
	}
}

func (w *walker) keepSpecials(s state) {
	for _, id := range w.vocabulary.specials {
		text := w.vocabulary.texts[id]
		admitted := admitting(s, text)
		if admitted.isAlive() && w.run(admitted, []byte(text)).isAlive() {
			w.keep(id)
		}
	}
}
