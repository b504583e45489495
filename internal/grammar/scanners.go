package grammar

import (
	"sort"
	"strings"
)

// A scanner reads one kind of lexeme, which has at least one byte.
type scanner interface {
	// step reads the next byte. It refuses one after which the lexeme could not be finished.
	step(at progress, b byte) (progress, outcome)
}

// An outcome says what a byte does to a lexeme. A number's digit can both end it and let it go on.
type outcome uint8

const (
	refused outcome = 0
	goesOn  outcome = 1
	ends    outcome = 2
)

func outcomeOf(mayGoOn, mayEnd bool) outcome {
	var o outcome
	if mayGoOn {
		o |= goesOn
	}
	if mayEnd {
		o |= ends
	}
	return o
}

// A progress is how far a scanner has come. Each starts from the zero value.
type progress struct {
	count int32 // of the characters, bytes or digits that have been read
	place place
	phase phase
	owed  owedBytes
}

// A phase is a scanner's own name for where it is.
type phase uint8

// A place is a prefix of some of the words in a sorted list.
type place struct {
	length        int32
	before, after int32 // how many words at each end of the list lack the prefix
}

// follow extends a prefix by b. It also returns the words that have the longer prefix.
func (p place) follow(sorted []string, b byte) (place, []string) {
	candidates := sorted[p.before : len(sorted)-int(p.after)]
	byteOf := func(i int) int {
		if int(p.length) >= len(candidates[i]) {
			return -1
		}
		return int(candidates[i][p.length])
	}
	first := sort.Search(len(candidates), func(i int) bool { return byteOf(i) >= int(b) })
	end := sort.Search(len(candidates), func(i int) bool { return byteOf(i) > int(b) })
	p.length++
	p.before += int32(first)
	p.after += int32(len(candidates) - end)
	return p, candidates[first:end]
}

// words scans one of a list of texts, none of which is empty.
type words struct{ sorted []string }

// nextBytes returns a range that has every byte with which a word can go on.
func (w *words) nextBytes(at place) (low, high byte) {
	first := w.sorted[at.before]
	if int(at.length) == len(first) {
		first = w.sorted[at.before+1]
	}
	last := w.sorted[len(w.sorted)-1-int(at.after)]
	return first[at.length], last[at.length]
}

func (w *words) step(at progress, b byte) (progress, outcome) {
	low, high := w.nextBytes(at.place)
	if b < low || b > high {
		return at, refused
	}
	var candidates []string
	at.place, candidates = at.place.follow(w.sorted, b)
	if len(candidates) == 0 {
		return at, refused
	}
	isWord := len(candidates[0]) == int(at.place.length)
	return at, outcomeOf(len(candidates) > 1 || !isWord, isWord)
}

// markup scans one text, in which special tokens count.
type markup struct{ words }

func (m *markup) admitsSpecial(at progress, text string) bool {
	return strings.HasPrefix(m.sorted[0][at.place.length:], text)
}

// A run scans a bounded number of bytes from a set.
type run struct {
	isMember    [256]bool
	least, most int32
}

func (r *run) step(at progress, b byte) (progress, outcome) {
	if !r.isMember[b] {
		return at, refused
	}
	at.count++
	return at, outcomeOf(at.count < r.most, at.count >= r.least)
}

// A delimiter is a text that must not occur within a lexeme.
type delimiter string

// follow takes the length of the delimiter's start with which a text ends, and returns that length after b.
func (d delimiter) follow(length int32, b byte) int32 {
	read := d[:length]
	for ; length >= 0; length-- {
		if d[length] == b && strings.HasSuffix(string(read), string(d[:length])) {
			return length + 1
		}
	}
	return 0
}

// outlastsPlainTokens reports whether no plain token can complete the delimiter, after so much of it.
func (d delimiter) outlastsPlainTokens(length int32) bool {
	return strings.ContainsAny(string(d[length:]), punctuation)
}

// freeText scans any bytes that do not spell its stop.
type freeText struct{ stop delimiter }

func (f *freeText) step(at progress, b byte) (progress, outcome) {
	if f.stop == "" {
		return at, goesOn | ends
	}
	at.place.length = f.stop.follow(at.place.length, b)
	if int(at.place.length) == len(f.stop) {
		return at, refused
	}
	return at, goesOn | ends
}

func (f *freeText) admitsSpecial(progress, string) bool { return true }

func (f *freeText) room(at progress) (int, bool) {
	return Unlimited, f.stop == "" || f.stop.outlastsPlainTokens(at.place.length)
}
