package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/linattn/linattn/internal/check/verify"
)

// A Map says where a result is wrong.
type Map struct {
	// Axis is what the columns count: "token", with the rows of a batch end to end,
	// or "row" for states, with the sequences end to end. It is empty for the one
	// column of Gamma's gradient.
	Axis string
	// Excess has each row's error over its tolerance, by head and column. In a head that
	// is wrong as a whole, that is the head's tolerance. It is +Inf for a NaN or Inf.
	Excess [][]float64
}

func newMap(v *Verdict) *Map {
	m := &Map{Axis: "token"}
	if v.name == verify.DGamma {
		m.Axis = ""
	} else if verify.IsState(v.name) {
		m.Axis = "row"
	}
	for h, relative := range v.Heads {
		excess, tolerance := v.table.RowErrors(h), v.RowTolerance()
		if relative > v.Tolerance {
			tolerance = v.Tolerance
		}
		for i := range excess {
			excess[i] /= tolerance
		}
		m.Excess = append(m.Excess, excess)
	}
	return m
}

// columns returns each sequence's columns in a result.
func (e *evidence) columns(v *Verdict) (spans []span) {
	if v.name == verify.DGamma {
		return []span{{0, 1}}
	}
	for n := range e.p.N {
		s := e.p.Sequence(n)
		lo, length := s.Batch*e.p.T+s.Start, s.Len
		if verify.IsState(v.name) {
			lo, length = n*e.p.K, e.p.K
		}
		spans = append(spans, span{lo, lo + length})
	}
	return spans
}

// A stretch is one sequence of a result, with the columns that are wrong in any head.
type stretch struct {
	length int
	wrong  []int // counted from its start
}

func (e *evidence) stretches(v *Verdict) (all []stretch) {
	for _, span := range e.columns(v) {
		s := stretch{length: span.hi - span.lo}
		for i := range s.length {
			if slices.ContainsFunc(v.Map.Excess, func(head []float64) bool { return head[span.lo+i] > 1 }) {
				s.wrong = append(s.wrong, i)
			}
		}
		all = append(all, s)
	}
	return all
}

// where describes the wrong part of a result.
func (e *evidence) where(v *Verdict) string {
	text := list("head", v.wrongHeads())
	var sequences, columns []int
	for n, s := range e.stretches(v) {
		if len(s.wrong) > 0 {
			sequences, columns = append(sequences, n), append(columns, s.wrong...)
		}
	}
	if slices.Sort(columns); v.Map.Axis != "" && len(columns) > 0 {
		if e.p.N > 1 {
			text += "; " + list("sequence", sequences)
		}
		text += "; " + list(v.Map.Axis, slices.Compact(columns))
	}
	if v.WantNonFinite > 0 {
		text += "; float64 itself gives NaN or Inf for these inputs"
	}
	return text
}

// list names sorted numbers, such as "tokens 3, 16 to 47".
func list(noun string, numbers []int) string {
	if len(numbers) == 1 {
		return fmt.Sprint(noun, " ", numbers[0])
	}
	var runs []string
	for first, last := 0, 0; first < len(numbers); first = last + 1 {
		for last = first; last+1 < len(numbers) && numbers[last+1] == numbers[last]+1; {
			last++
		}
		if runs = append(runs, fmt.Sprint(numbers[first])); last > first+1 {
			runs[len(runs)-1] += fmt.Sprint(" to ", numbers[last])
		} else {
			last = first
		}
	}
	if len(runs) > 4 {
		return fmt.Sprintf("%d %ss from %d to %d", len(numbers), noun, numbers[0], numbers[len(numbers)-1])
	}
	return noun + "s " + strings.Join(runs, ", ")
}
