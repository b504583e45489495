package model

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// These limits keep the work for each token small.
const (
	maxStopStrings = 64
	maxStopBytes   = 1024
)

// A Stopper ends a stream of text before the first stop string that the text completes. It holds back what
// may be the start of one, so none leaks, and its results do not depend on how the text is cut into pieces.
// The zero value has no stop strings.
type Stopper struct {
	stopStrings []string
	held        string
	stopped     bool
}

// NewStopper returns a Stopper for up to 64 strings, each of 1 to 1,024 bytes of UTF-8.
func NewStopper(stopStrings []string) (*Stopper, error) {
	if err := checkStopStrings(stopStrings); err != nil {
		return nil, named(err)
	}
	return &Stopper{stopStrings: slices.Clone(stopStrings)}, nil
}

func checkStopStrings(stopStrings []string) error {
	if len(stopStrings) > maxStopStrings {
		return outOfRange("the number of stop strings", len(stopStrings), fmt.Sprint("at most ", maxStopStrings))
	}
	for _, stop := range stopStrings {
		if stop == "" || len(stop) > maxStopBytes || !utf8.ValidString(stop) {
			want := fmt.Sprintf("1 to %d bytes of UTF-8", maxStopBytes)
			return outOfRange("a stop string", fmt.Sprintf("%.40q", stop), want)
		}
	}
	return nil
}

// Add takes the next piece of the text, and returns what is now safe to show. Once the text has reached
// a stop string, stopped is true and nothing more is released.
func (s *Stopper) Add(piece string) (released string, stopped bool) {
	if s.stopped {
		return "", true
	}
	text := s.held + piece
	if start, found := s.firstStop(text); found {
		s.held = ""
		s.stopped = true
		return text[:start], true
	}
	safe := s.safeLength(text)
	s.held = text[safe:]
	return text[:safe], false
}

// Flush returns what is held back, for when the text ends without a stop string.
func (s *Stopper) Flush() string {
	held := s.held
	s.held = ""
	return held
}

// firstStop returns the start of the stop string that ends first. Of several that end together, it takes
// the longest.
func (s *Stopper) firstStop(text string) (firstStart int, found bool) {
	var firstEnd int
	for _, stop := range s.stopStrings {
		start := strings.Index(text, stop)
		if start < 0 {
			continue
		}
		end := start + len(stop)
		if !found || end < firstEnd || (end == firstEnd && start < firstStart) {
			firstStart, firstEnd = start, end
			found = true
		}
	}
	return firstStart, found
}

// safeLength returns the length of a text without its longest ending that a stop string starts with.
func (s *Stopper) safeLength(text string) int {
	safe := len(text)
	for _, stop := range s.stopStrings {
		for start := max(0, len(text)-len(stop)); start < safe; start++ {
			if strings.HasPrefix(stop, text[start:]) {
				safe = start
			}
		}
	}
	return safe
}
