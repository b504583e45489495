package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/rule"
)

// A Map says where a result is wrong.
type Map struct {
	// Axis is what a head's positions count. It is "token", with the entries of a batch end to end,
	// or "row" for states, with the sequences end to end. It is empty for the gradient at Gamma,
	// which has one position.
	Axis string

	// Excess has each row's error over its tolerance, by head and position. In a head that is wrong
	// as a whole, that is the head's tolerance. It is +Inf for a NaN or Inf.
	Excess [][]float64
}

func newMap(v *Verdict) *Map {
	m := new(Map)
	switch {
	case v.HasTokens():
		m.Axis = "token"
	case v.IsState():
		m.Axis = "row"
	}
	for head, relative := range v.Heads {
		tolerance := v.RowTolerance()
		if relative > v.Tolerance {
			tolerance = v.Tolerance
		}
		excess := v.table.RowErrors(head)
		for i := range excess {
			excess[i] /= tolerance
		}
		m.Excess = append(m.Excess, excess)
	}
	return m
}

// wrongAt reports whether any head is wrong at a position.
func (m *Map) wrongAt(position int) bool {
	return slices.ContainsFunc(m.Excess, func(head []float64) bool { return head[position] > 1 })
}

// positions returns the positions that each sequence has in a result. The gradient at Gamma has
// just one, for all the sequences.
func (e *evidence) positions(v *Verdict) []span {
	if v.ID == rule.Gamma {
		return []span{{0, 1}}
	}
	shape := v.Values.Shape()
	spans := make([]span, e.p.N)
	for n := range spans {
		if v.IsState() {
			rows := shape[2]
			spans[n] = span{n * rows, (n + 1) * rows}
		} else {
			s := e.p.Tokens(v.ID, n)
			first := s.Batch*shape[1] + s.Start
			spans[n] = span{first, first + s.Len}
		}
	}
	return spans
}

// A stretch is one sequence of a wrong result.
type stretch struct {
	length int
	wrong  []int // the positions that are wrong in any head, counted from the stretch's start
}

func (s stretch) isRight() bool   { return len(s.wrong) == 0 }
func (s stretch) firstWrong() int { return s.wrong[0] }
func (s stretch) lastWrong() int  { return s.wrong[len(s.wrong)-1] }

func (s stretch) hasAtMostOneWrong() bool { return len(s.wrong) <= 1 }

func (s stretch) wrongAt(position int) bool {
	_, found := slices.BinarySearch(s.wrong, position)
	return found
}

// stretches returns the stretch of each sequence in a wrong result.
func (e *evidence) stretches(v *Verdict) []stretch {
	var all []stretch
	for _, positions := range e.positions(v) {
		s := stretch{length: positions.len()}
		for i := range s.length {
			if v.Map.wrongAt(positions.lo + i) {
				s.wrong = append(s.wrong, i)
			}
		}
		all = append(all, s)
	}
	return all
}

// where describes the wrong part of a result.
func (e *evidence) where(v *Verdict) string {
	var sequences, positions []int
	for n, s := range e.stretches(v) {
		if !s.isRight() {
			sequences = append(sequences, n)
			positions = append(positions, s.wrong...)
		}
	}
	phrases := []string{list("head", v.wrongHeads())}
	if v.Map.Axis != "" && len(positions) > 0 {
		if e.p.N > 1 {
			phrases = append(phrases, list("sequence", sequences))
		}
		phrases = append(phrases, list(v.Map.Axis, positions))
	}
	if v.WantNonFinite > 0 {
		phrases = append(phrases, "float64 itself gives NaN or Inf for these inputs")
	}
	return strings.Join(phrases, "; ")
}

// list names some numbers in order and without repeats, as in "tokens 3, 16 to 47".
func list(noun string, numbers []int) string {
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	if len(numbers) == 1 {
		return fmt.Sprint(noun, " ", numbers[0])
	}
	const shortestRange, mostItems = 3, 4
	var items []string
	for rest := numbers; len(rest) > 0; {
		consecutive := 1
		for consecutive < len(rest) && rest[consecutive] == rest[0]+consecutive {
			consecutive++
		}
		if consecutive >= shortestRange {
			items = append(items, fmt.Sprint(rest[0], " to ", rest[consecutive-1]))
			rest = rest[consecutive:]
		} else {
			items = append(items, fmt.Sprint(rest[0]))
			rest = rest[1:]
		}
	}
	if len(items) > mostItems {
		return fmt.Sprintf("%d %ss from %d to %d", len(numbers), noun, numbers[0], numbers[len(numbers)-1])
	}
	return noun + "s " + strings.Join(items, ", ")
}
